"""The default pretrained model on real clips, against plain transformers and peft.

Neither side counts loading the model. The baselines keep the checkpoint's float32 on a CPU, and
take bfloat16 on a GPU.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata

from benchmarks.clips import middling_videos
from benchmarks.measure import Result, race
from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.backends.local import LARGE_MODEL_BATCH
from vidgraph.captioning.backends.pretrained import DEFAULT_FRAMES
from vidgraph.captioning.backends.tokens import SHORT_SIDE
from vidgraph.features.fetch import fetch_network, load_extractor, locate_network
from vidgraph.models.card import ModelCard
from vidgraph.models.data import InMemory
from vidgraph.models.families import build_recipe
from vidgraph.models.vlm import DEFAULT_PROMPT
from vidgraph.models.vlm.lora import Finetuned
from vidgraph.settings.config import ComputeSettings
from vidgraph.settings.data import SamplingSettings
from vidgraph.settings.extractors import TokenSettings
from vidgraph.training.batches import MicroBatch
from vidgraph.training.objectives import build_objective
from vidgraph.video.index import span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video

EPOCHS = 3
_WORDS = "a man in a red shirt is slicing an onion on a board"
CAPTIONS = [" ".join(_WORDS.split()[:n]) for n in (4, 5, 5, 6, 6, 7, 7, 8, 9, 12)]  # As MSVD's.


class Plain:
    """The loops of the model's own card, which run the vision tower for every sample."""

    def __init__(self, device: torch.device) -> None:
        folder = locate_network(fetch_network("tokens", TokenSettings()))
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        self.processor, self.device = AutoProcessor.from_pretrained(folder), device
        self.model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype).to(device)

    def inputs(self, frames: np.ndarray, answer: str | None = None) -> Any:
        asked = [{"type": "video"}, {"type": "text", "text": DEFAULT_PROMPT}]
        turns = [{"role": "user", "content": asked}]
        if answer:
            turns.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
        count = len(frames)
        return self.processor(
            text=[self.processor.apply_chat_template(turns, add_generation_prompt=not answer)],
            videos=[frames],
            video_metadata=[
                VideoMetadata(count, 1, duration=count, frames_indices=[*range(count)])
            ],
            do_sample_frames=False,
            return_tensors="pt",
        ).to(self.device)

    def caption(self, video: Path, tokens: int) -> None:
        with av.open(video) as file:
            decoded, count = list(file.decode(video=0)), DEFAULT_FRAMES[self.device.type]
        chosen = (decoded[int((part + 0.5) * len(decoded) / count)] for part in range(count))
        inputs = self.inputs(np.stack([frame.to_ndarray(format="rgb24") for frame in chosen]))
        self.model.generate(
            **inputs, do_sample=False, use_cache=True, min_new_tokens=tokens, max_new_tokens=tokens
        )

    def adapt(self, adapter: LoraConfig) -> None:
        self.model = get_peft_model(self.model, adapter).train()
        self.adam = torch.optim.Adam(w for w in self.model.parameters() if w.requires_grad)

    def learn(self, frames: np.ndarray, captions: Sequence[str]) -> int:
        for caption in captions:
            inputs = self.inputs(frames, caption)
            labels = inputs["input_ids"].clone()
            labels[:, : -len(self.processor.tokenizer.encode(caption)) - 2] = -100
            self.model(**inputs, labels=labels).loss.backward()
        self.adam.step()
        self.adam.zero_grad()
        return len(captions)


def _sampled(video: Path, frames: int) -> SampledClip:
    index, sampling = index_video(video), SamplingSettings(frames, short_side=SHORT_SIDE)
    [(_, arrays)] = sample_video(video, index, [span_of(video, index, None, None)], sampling, None)
    return SampledClip(arrays)


def train(device: torch.device, mixed_precision: bool = True) -> Result:
    """The baseline's samples all cost alike, so its round takes two of middling length."""
    count = DEFAULT_FRAMES[device.type]
    clip = _sampled(middling_videos(1)[0], count)
    record = fetch_network("tokens", TokenSettings(frames=count))
    extractor = load_extractor(record, device, mixed_precision)
    model = Finetuned(ModelCard(build_recipe({"family": "vlm"}), 0), record)
    objective = build_objective(model, device, 1000, ComputeSettings(mixed_precision))
    plain, frames = Plain(device), np.stack([clip.frame(number) for number in range(count)])
    plain.adapt(replace(model.adapter))

    def ours() -> int:
        stores: Any = {"tokens": InMemory(clip=extractor.extract(clip))}
        for epoch in range(EPOCHS):
            clips = model.collate_clips(stores, ["clip"], device)
            captions = model.collate_captions([(0, caption) for caption in CAPTIONS], clips)
            objective.step([MicroBatch(clips, captions)], epoch, epoch)
        return EPOCHS * len(CAPTIONS)

    result = race("captions/s", ours, lambda: plain.learn(frames, CAPTIONS[4:6]), device)
    return replace(result, notes={"precision": str(objective.half or torch.float32)})


def caption(device: torch.device, mixed_precision: bool = True) -> Result:
    videos, plain = middling_videos(LARGE_MODEL_BATCH), Plain(device)
    captioner = VideoCaptioner(device=device.type, mixed_precision=mixed_precision)
    said: dict[Path, str] = {}
    for video in videos[:3]:  # Its batches double with each, up to their full size.
        captioner.caption(video)
    plain.caption(videos[0], 1)  # So that neither side's peak counts the reading of its weights.

    def ours() -> int:
        for done in captioner.caption_each([(video, None) for video in videos]):
            [said[done.path]] = (segment.caption for segment in done.segments)
        return len(videos)

    def baseline() -> int:
        for video, sentence in said.items():  # As many tokens as ours wrote, and the end.
            plain.caption(video, len(plain.processor.tokenizer.encode(sentence)) + 1)
        return len(videos)

    return race("clips/s", ours, baseline, device)


CASES = {"vlm-train": train, "vlm-caption": caption}
