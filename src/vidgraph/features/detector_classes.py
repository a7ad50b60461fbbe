"""A detector's last linear layer, from which HAST's class layer starts."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

BACKGROUND = "__background__"
FILE_NAME = "classes.safetensors"


@dataclass(frozen=True)
class DetectorClasses:
    names: list[str]  # A store's `classes` index these. One of them may be BACKGROUND.
    # None if the layer does not read the stored features.
    weight: np.ndarray | None  # [class, dim]
    bias: np.ndarray | None  # [class]

    def save(self, network: Path) -> None:
        arrays = {"weight": self.weight, "bias": self.bias}
        present = {
            k: np.ascontiguousarray(v, np.float32) for k, v in arrays.items() if v is not None
        }
        save_file(present, network / FILE_NAME, {"names": json.dumps(self.names)})
        (network / FILE_NAME).chmod(network.stat().st_mode & 0o666)  # As other files are.

    @classmethod
    def load(cls, network: Path) -> "DetectorClasses":
        with safe_open(network / FILE_NAME, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(
                json.loads(file.metadata()["names"]), arrays.get("weight"), arrays.get("bias")
            )
