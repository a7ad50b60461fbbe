"""A training's whole state as one safetensors file, so nothing is pickled."""

import json
import logging
from functools import partial
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from vidgraph.io.files import Format, atomic

CHECKPOINT_FORMAT = Format("checkpoint", 1)
CHECKPOINT_FILE = "checkpoint.safetensors"
log = logging.getLogger(__name__)


def save_checkpoint(folder: Path, key: str, state: dict[str, Any]) -> None:
    """`key` names the settings, the code and the data of the training."""
    tensors: dict[str, Tensor] = {}
    header = CHECKPOINT_FORMAT.header | {"key": key, "state": _pack(state, tensors)}
    with atomic(folder / CHECKPOINT_FILE) as draft:
        save_file(tensors, draft, {"vidgraph": json.dumps(header)})


def load_checkpoint(folder: Path, key: str) -> dict[str, Any] | None:
    """None, with the reason logged, if there is nothing that this training may resume."""
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(text := file.metadata()["vidgraph"])
            CHECKPOINT_FORMAT.check(path, header)
            if header["key"] != key:
                log.warning("%s is from other settings, code or data; starting afresh.", path)
                return None
            return json.loads(text, object_hook=partial(_unpack, file))["state"]
    except (SafetensorError, KeyError, TypeError, ValueError):
        log.warning("%s is damaged; starting afresh.", path)
        return None


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """As JSON. Tensors are set aside, and dicts are wrapped so that none is taken for one."""
    if isinstance(value, Tensor):
        name = str(len(tensors))
        tensors[name] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, dict):
        return {"items": [[key, _pack(item, tensors)] for key, item in value.items()]}
    return [_pack(item, tensors) for item in value] if isinstance(value, list) else value


def _unpack(file: Any, value: dict[str, Any]) -> Any:
    if "tensor" in value:
        return file.get_tensor(value["tensor"]).clone()
    return dict(value.get("items", value))
