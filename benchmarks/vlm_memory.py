"""Measures the memory that fine-tuning Qwen3-VL-4B takes, with our savings and without them.

The language model has its real sizes and random bfloat16 weights, so nothing is downloaded. A step
reads one clip of 8 frames and 20 long captions. On a GPU, the rows with savings run under a limit
on torch's allocator. On a CPU, the results of matrix multiplications and attention are allocated
but not computed, so that only the memory is real; with few `--layers`, that takes seconds.
"""

import argparse
import gc
import math
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import transformers as tf
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from transformers.initialization import no_init_weights
from transformers.video_utils import VideoMetadata

from benchmarks.measure import _peak_mb
from vidgraph.features.fetch import fetch_network
from vidgraph.models.base import on_device
from vidgraph.models.card import ModelCard
from vidgraph.models.data import InMemory
from vidgraph.models.families import build_recipe
from vidgraph.models.inference import BATCH_CLIPS
from vidgraph.models.settings import DecodeSettings
from vidgraph.models.vlm import memory
from vidgraph.models.vlm import model as vlm
from vidgraph.models.vlm.lora import Finetuned
from vidgraph.project.variants import papers
from vidgraph.selftest.tiny_vlm import QWEN_TEMPLATE, qwen3_vl, save_vlm
from vidgraph.settings.config import ComputeSettings
from vidgraph.settings.extractors import TokenSettings
from vidgraph.system.devices import choose_device
from vidgraph.system.memory import HalvingBatches
from vidgraph.training import supervised
from vidgraph.training.batches import MicroBatch
from vidgraph.training.objectives import build_objective

LAYERS, FRAMES, CAPTIONS, HEIGHT, WIDTH = 36, 8, 20, 512, 910
TEXT = {
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151_936,
    "rope_parameters": {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20]},
}
CARD_BYTES = 15e9  # What a 16 GB card leaves to torch's allocator.


class Uncomputed(TorchDispatchMode):
    """Gives zeros for the results of matrix multiplications and attention."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not func.__name__.startswith(("mm.", "addmm.", "_scaled_dot_product")):
            return func(*args, **kwargs or {})
        args, kwargs = tree_map_only(torch.Tensor, lambda t: t.to("meta"), (args, kwargs or {}))
        zeros = lambda tensor: torch.zeros_like(tensor, device="cpu")  # noqa: E731
        return tree_map_only(torch.Tensor, zeros, func(*args, **kwargs))


def random_model(folder: Path, layers: int, device: torch.device) -> Finetuned:
    """Return the `vlm` variant's model. Its tokenizer and unused vision tower are tiny."""
    processor, config = qwen3_vl()
    save_vlm(processor, config, folder, lambda model: model)
    config.text_config = tf.Qwen3VLTextConfig(**TEXT, num_hidden_layers=layers)
    with device, nullcontext() if device.type == "cuda" else no_init_weights():
        network = tf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    network.tie_weights()
    card = ModelCard(build_recipe(papers()["video_lm"].recipe), 0)
    with patch.object(vlm, "load_tower", return_value=network.requires_grad_(False)):
        return Finetuned(card, fetch_network("tokens", TokenSettings(model=str(folder))))


def stored_clip(folder: Path, layers: int) -> Any:
    """Return a store with one clip's prompt, as Qwen's processor makes it, and random tokens."""
    pictures = tf.Qwen3VLVideoProcessor(size={"shortest_edge": 4096, "longest_edge": 25_165_824})
    tokenizer = tf.AutoTokenizer.from_pretrained(folder)
    processor = tf.Qwen3VLProcessor(tf.Qwen2VLImageProcessor(), tokenizer, pictures, QWEN_TEMPLATE)
    turn = {"role": "user", "content": [{"type": "video"}, {"type": "text", "text": ""}]}
    inputs = processor(
        text=[processor.apply_chat_template([turn], add_generation_prompt=True)],
        videos=[np.zeros((FRAMES, HEIGHT, WIDTH, 3), np.uint8)],
        video_metadata=[VideoMetadata(FRAMES, 1, frames_indices=[*range(FRAMES)])],
        do_sample_frames=False,
        return_tensors="pt",
    )
    grid, prompt = inputs["video_grid_thw"][0].numpy(), inputs["input_ids"][0].numpy()
    width = TEXT["hidden_size"] * (1 + min(layers, 3))  # Its first three layers get more tokens.
    features = torch.randn(grid.prod() // 4, width).half().numpy()
    clip = {"features": features, "prompt": prompt, "grid": grid, "seconds": np.ones(1)}
    return {"tokens": InMemory(clip=clip)}


def report(name: str, work: Callable[[], Any], model: Finetuned, device: torch.device) -> None:
    """Print the peak of the weights and the work. On a GPU, a second round is timed."""
    if device.type != "cuda":
        weights = sum(weight.nbytes for weight in model.parameters())
        with Uncomputed():
            peak = weights + 1e6 * _peak_mb(work, device)
        print(f"{name:<46} {peak / 1e9:5.2f} GB ({weights / 1e9:.2f} of weights)", flush=True)
        return
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(device)
    try:
        for _ in range(2):
            start = time.perf_counter()
            work()
            torch.cuda.synchronize(device)
    except torch.OutOfMemoryError:
        print(f"{name:<46} out of memory", flush=True)
        return
    peak, seconds = torch.cuda.max_memory_allocated(device), time.perf_counter() - start
    print(f"{name:<46} {peak / 1e9:5.2f} GB {seconds:6.2f} s", flush=True)


def limited(device: torch.device, most: float) -> None:
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
        torch.cuda.set_per_process_memory_fraction(min(most / total, 1.0), device)


def without_savings() -> AbstractContextManager[Any]:
    return patch.multiple(memory, PASS_TOKENS=math.inf, CHUNK_LOGITS=2**62)


def run(folder: Path, layers: int, length: int, device: torch.device) -> None:
    model, stores = random_model(folder, layers, device), stored_clip(folder, layers)
    with ExitStack() as patches:  # The weights are in place already, and in bfloat16.
        patches.enter_context(patch.object(vlm, "place"))
        patches.enter_context(patch.object(supervised, "has_bfloat16", return_value=True))
        objective = build_objective(model, device, 100, ComputeSettings())
    clips = model.collate_clips(stores, ["clip"], device)
    print(f"{layers} layers; {len(clips[0].ids)} tokens of prompt; {CAPTIONS} captions")

    def step(tokens: int) -> Callable[[], Any]:
        batch = MicroBatch(clips, [[*torch.randint(256, (CAPTIONS, tokens))]])
        return lambda: objective.step([batch], 0, 0)

    def describe(ids: list[str]) -> list[str]:
        batch = on_device(model.collate_clips(stores, ids, device), device)
        return model.eval().generate_captions(batch, DecodeSettings(beam_size=1))

    model.activation_budget = math.inf
    with without_savings():
        report(f"captions of {length} tokens, without savings", step(length), model, device)
    limited(device, CARD_BYTES)
    model.activation_budget = 0  # As on that card, whatever the number of layers here.
    report(f"captions of {length} tokens", step(length), model, device)
    if device.type != "cuda":
        return
    report(f"captions of {4 * length} tokens", step(4 * length), model, device)
    halving, model.longest = HalvingBatches(BATCH_CLIPS), 2
    with patch.object(vlm, "caption_of", return_value="Noise."):
        ids = ["clip"] * BATCH_CLIPS
        report("validation of 32 clips", lambda: halving.map(describe, ids), model, device)
    print(f"Validation took {halving.size} clips at once.")
    memory.upcast_on_use(model.network)
    objective.half = None
    report(f"captions of {length} tokens, in float32 (T4, V100)", step(length), model, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--layers", type=int, default=LAYERS)
    parser.add_argument("--caption-tokens", type=int, default=100)
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU")
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), arguments.layers, arguments.caption_tokens, device)


if __name__ == "__main__":
    main()
