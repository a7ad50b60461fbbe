"""Loads any image-text-to-text model of transformers, whole and straight onto a device."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForImageTextToText
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
from transformers.quantizers import AutoHfQuantizer

from vidgraph.errors import VidgraphError
from vidgraph.system.devices import has_bfloat16
from vidgraph.weights.hub import PICKLE, SAFETENSORS, fetch_model, read_config
from vidgraph.weights.pretrained import check_memory, explained_failure, load_config, load_network

_SERVE = "serve it and give --server"


def check_runnable(folder: Path, name: str) -> None:
    """Refuse, from its config.json alone, a model that transformers can't caption with here."""
    written = read_config(folder)
    if (kind := written.get("model_type")) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        if "auto_map" in written:
            raise VidgraphError(
                f"{name} is a `{kind}` model that needs code of its own, which is never run. "
                f"Choose its port to transformers, whose name often ends in `-hf`, or {_SERVE}."
            )
        raise VidgraphError(
            f"{name} is a `{kind}` model, which transformers doesn't know as image-text-to-text. "
            f"Choose a vision-language model; if this is a new one, {_SERVE}."
        )
    with explained_failure(f"read the config of {name}", "Copy or download the model again."):
        quantisation = _quantisation(load_config(folder))
    if quantisation:
        _check_quantiser(quantisation, name)


def _check_quantiser(quantisation: Any, name: str) -> None:
    try:
        quantiser = AutoHfQuantizer.from_config(quantisation, pre_quantized=True)
        # Loading names a wrong device. The machine that downloads need not be the one that runs.
        with suppress(RuntimeError, ValueError):
            quantiser.validate_environment(device_map={"": "cpu"})
    except ImportError as error:
        raise VidgraphError(
            f"{name} is quantised, and needs another library. {' '.join(str(error).split())}\n"
            f"Install it with `{sys.executable} -m pip install`, or {_SERVE}."
        ) from error
    except ValueError as error:
        raise VidgraphError(
            f"{name} is quantised in a format that transformers can't read, such as MLX's. "
            f"Choose the model that it was made from, or {_SERVE}."
        ) from error


def _quantisation(config: Any) -> Any:
    parts = (config, config.get_text_config(decoder=True))
    return next(filter(None, (getattr(part, "quantization_config", None) for part in parts)), None)


def load_image_text_model(folder: Path, device: torch.device, mixed_precision: bool) -> Any:
    """Load the model in bfloat16 where that is fast, and otherwise in float32.

    On a GPU, a quantised model keeps its own precision, which its kernels expect.
    """
    config, (_, files) = load_config(folder), fetch_model(str(folder), (SAFETENSORS, PICKLE))
    dtype: Any = torch.bfloat16 if mixed_precision and has_bfloat16(device) else torch.float32
    size: float = sum(file.stat().st_size for file in files)
    if not _quantisation(config):
        size *= dtype.itemsize / getattr(config.dtype, "itemsize", 4)
    elif mixed_precision and device.type == "cuda":
        dtype = "auto"
    check_memory(size, device)
    with explained_failure(f"load the model in {folder}", f"Choose another, or {_SERVE}."):
        return load_network(
            AutoModelForImageTextToText,
            folder,
            dtype=dtype,
            device_map=device,
            use_safetensors=files[0].suffix == ".safetensors",
            weights_only=True,  # A pickle can then run no code.
        )
