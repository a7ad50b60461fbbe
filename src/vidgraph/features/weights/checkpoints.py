"""Reads other people's checkpoints without running any code that they may hold."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.features.importers.array_pickle import load_named_arrays
from vidgraph.io.download import download, is_address

# Where pytorchvideo, detectron2, and timm or Lightning keep the weights.
_WRAPPERS = ("model_state", "model", "state_dict")


def read_checkpoint(source: str | Path) -> dict[str, Tensor]:
    """From a path or an address: safetensors, torch's format, or detectron2's `.pkl`."""
    remote = is_address(str(source))
    path = download(str(source)) if remote else Path(source).expanduser()
    if not path.is_file():
        raise VidgraphError(f"{path}: no such file. Check `weights` in the config.")
    try:
        content = _read(path)
        content = next((content[key] for key in _WRAPPERS if key in content), content)
        return {
            name.removeprefix("module."): _tensor(value)  # The prefix is DistributedDataParallel's.
            for name, value in content.items()
        }
    except Exception as error:  # Damaged bytes can raise anything in an unpickler.
        if remote:
            path.unlink()  # Perhaps cut short by a server that gave no length.
        raise VidgraphError(
            f"{source} is cut short, is no checkpoint, or holds more than arrays (which is never "
            "loaded, as it could run code).\nDownload it again, or save its `state_dict()` alone "
            "and set `weights` to that file."
        ) from error


def _read(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as stream:
        start = stream.read(32)
    if start[8:9] == b"{":
        return load_file(path)
    if path.suffix == ".pkl" and not start.startswith(b"PK"):
        return load_named_arrays(path, "model")
    with warnings.catch_warnings(action="ignore"):  # About old pickle protocols.
        return torch.load(path, map_location="cpu", weights_only=True)


def _tensor(value: Tensor | np.ndarray) -> Tensor:
    return value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
