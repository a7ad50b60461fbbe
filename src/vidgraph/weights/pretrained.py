"""Loads a transformers model and its processor, with messages in place of the library's errors."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoImageProcessor, AutoProcessor, PreTrainedConfig
from transformers.utils import logging as library_logging

from vidgraph.errors import VidgraphError, is_out_of_memory
from vidgraph.system.devices import free_memory
from vidgraph.weights.checkpoints import read_model_weights
from vidgraph.weights.files import refuse_misfits, save_network, without
from vidgraph.weights.hub import fetch_model, read_config

library_logging.set_verbosity_error()
library_logging.disable_progress_bar()


def copy_model(
    model: str, weights: str | None, folder: Path, kind: str, unused: tuple[str, ...] = ()
) -> None:
    """Copy a vision model into a network's folder, with `weights` in place of its own if given.

    Weights keep their published names, which transformers changes from version to version.
    """
    source, _ = fetch_model(model, formats=())
    for name in ("config.json", "preprocessor_config.json"):
        (folder / name).write_text(json.dumps(read_config(source, name), indent=2))
    with explained_failure(f"read {model} as a vision model", "Check `model` and `extractor`."):
        load_config(source)
        load_image_processor(source)
    save_network(without(read_model_weights(model, weights), unused), folder, kind)


def load_config(folder: Path) -> PreTrainedConfig:
    return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_image_processor(folder: Path) -> Any:
    return AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def load_processor(folder: Path) -> Any:
    with explained_failure(
        f"load the model's processor in {folder}", "Copy or download the model again."
    ):
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        # Without its files, transformers makes an empty tokenizer and says nothing.
        if not processor.tokenizer.encode("a", add_special_tokens=False):
            raise ValueError("its tokenizer's files are missing")
    return processor


@contextmanager
def explained_failure(action: str, cure: str) -> Iterator[None]:
    """Replace whatever transformers raises with a message, but for a lack of memory."""
    try:
        yield
    except Exception as error:  # Configs and tokenizers raise no narrower one.
        if isinstance(error, VidgraphError) or is_out_of_memory(error):
            raise
        reason = str(error).strip().partition("\n")[0]
        raise VidgraphError(f"transformers can't {action} ({reason}). {cure}") from error


def load_network(
    kind: Any, folder: Path, source: str = "", optional: str | None = None, **options: Any
) -> Any:
    """Load a model of the class `kind`, frozen. Refuse weights that don't fit.

    `source` names what `copy_model` copied, all of whose weights must be used. If the layer
    `optional` has none, the top-level module that holds it becomes None.
    """
    try:
        network, faults = kind.from_pretrained(
            folder,
            trust_remote_code=False,
            use_kernels=False,  # On a GPU it would fetch code from the hub, and run it.
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # So that they are reported here.
            **{"dtype": "auto", "use_safetensors": True} | options,
        )
    except (OSError, SafetensorError, json.JSONDecodeError) as error:
        if is_out_of_memory(error):
            raise
        raise VidgraphError(
            f"The weights in {folder} are damaged ({error}). Delete them, and fetch them again."
        ) from error
    missing = [name for name in faults["missing_keys"] if name.rpartition(".")[0] != optional]
    unknown = faults["unexpected_keys"] if source else []
    misshapen = [name for name, *_ in faults["mismatched_keys"]]
    refuse_misfits(source or folder, missing, unknown, misshapen)
    if optional and faults["missing_keys"]:
        setattr(network, optional.partition(".")[0], None)
    return network.requires_grad_(False).eval()


def place(network: torch.nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Move a network to the device, if it fits the free memory.

    Only frozen weights take `dtype`: adapters and rotary frequencies need full precision.
    """
    frozen = [weight for weight in network.parameters() if not weight.requires_grad]
    check_memory(sum(weight.numel() for weight in frozen) * dtype.itemsize, device)
    for weight in frozen:
        weight.data = weight.data.to(device, dtype)
    network.to(device)


def check_memory(needed: float, device: torch.device) -> None:
    """Refuse a model of more bytes than the device has free."""
    if needed > (free := free_memory(device)):
        raise VidgraphError(
            f"The model needs {needed / 1e9:.1f} GB of memory, but only {free / 1e9:.1f} GB are "
            f"free on the {'CPU' if device.type == 'cpu' else 'GPU'}. "
            "Close other programs, or choose a smaller model."
        )
