"""A detector's classes: their names, and the layer from which HAST's class layer starts."""

import json
import re
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from vidgraph.errors import VidgraphError
from vidgraph.io.text import read_text

BACKGROUND = "__background__"
FILE_NAME = "classes.safetensors"


@dataclass(frozen=True)
class DetectorClasses:
    names: list[str]  # A store's `classes` index these. One of them may be BACKGROUND.
    # None if the layer does not read the stored features.
    weight: np.ndarray | None  # [class, dim]
    bias: np.ndarray | None  # [class]

    @classmethod
    def of_layer(cls, names: Sequence[str], layer: Any) -> "DetectorClasses":
        """From a `Linear` that scores `names`, and then the background."""
        return cls([*names, BACKGROUND], *(p.numpy(force=True) for p in (layer.weight, layer.bias)))

    def save(self, network: Path) -> None:
        layer = {"weight": self.weight, "bias": self.bias}.items()
        present = {k: np.ascontiguousarray(v, np.float32) for k, v in layer if v is not None}
        save_file(present, network / FILE_NAME, {"names": json.dumps(self.names)})
        (network / FILE_NAME).chmod(network.stat().st_mode & 0o666)  # As other files are.

    @classmethod
    def load(cls, network: Path) -> "DetectorClasses":
        with safe_open(network / FILE_NAME, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            names = json.loads(file.metadata()["names"])
        return cls(names, arrays.get("weight"), arrays.get("bias"))


def read_class_names(path: Path, count: int | None = None) -> list[str]:
    """One name a line, or COCO-style annotations: a JSON file, or an archive of them."""
    if not path.is_file():
        raise VidgraphError(f"{path}: no such file. Check `regions.class_names` in the config.")
    try:
        names = [name for name in _names_in(path) if name != BACKGROUND]
    except (ValueError, KeyError, TypeError, EOFError, tarfile.TarError) as error:
        raise VidgraphError(
            f"{path} holds no `categories` with an `id` and a `name` each ({error}). "
            "Set `regions.class_names` to a file with one name a line."
        ) from error
    if count is None and not names:
        raise VidgraphError(f"{path} names no classes. List them, one a line.")
    if count not in (None, len(names)):
        raise VidgraphError(
            f"{path} names {len(names)} classes, but the detector has {count}. "
            "List each once, in the detector's order, without a heading."
        )
    return names


def _names_in(path: Path) -> list[str]:
    if path.name.endswith((".tgz", ".tar.gz")):
        with tarfile.open(path, "r|gz") as archive:
            for member in archive:
                # Every split lists all the classes, and the training split is much the largest.
                wanted = re.fullmatch(r"[^.].*(val|test)\.json", Path(member.name).name)
                if wanted and (stream := archive.extractfile(member)):
                    return _categories(json.load(stream))
        raise ValueError("no validation or test annotations inside")
    text = read_text(path)
    if text.lstrip().startswith("{"):
        return _categories(json.loads(text))
    return [line.strip() for line in text.splitlines() if line.strip()]


def _categories(annotations: dict[str, Any]) -> list[str]:
    """detectron2 numbers the classes in the order of their ids."""
    return [entry["name"] for entry in sorted(annotations["categories"], key=itemgetter("id"))]
