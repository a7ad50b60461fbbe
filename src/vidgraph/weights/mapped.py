"""A checkpoint's tensors, mapped from disk in 16 bits wherever that loses nothing.

Many models are trained in bfloat16 and published in float32. Their weights are converted once and
kept in the cache, so that later starts read half the bytes, and processes share the pages.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.io.files import cache_folder, remove
from vidgraph.weights.download import lock
from vidgraph.weights.files import save_weights
from vidgraph.weights.linear import Linear, fits_mantissa

log = logging.getLogger(__name__)
VERSION = 1  # Of a converted folder.
# A file's pages are given back only when all its tensors are dropped, so files are small.
SHARD_BYTES = 32 << 20


class Unsupported(Exception):
    """The checkpoint is not what its reader implements. The message says how it differs."""


class Checkpoint:
    """Hands out each tensor once, to a network that computes in `dtype` on the CPU."""

    def __init__(self, files: list[Path], revision: str, dtype: torch.dtype) -> None:
        """`revision` names the content of the safetensors `files`."""
        try:
            self.dtype, self._tensors = dtype, _mapped(files)
        except (OSError, SafetensorError) as error:
            raise Unsupported(f"its weights can't be read ({error})") from error
        self.linears: list[Linear] = []
        # A matrix's first row tells whether the model was trained in bfloat16.
        if any(one.dim() == 2 and _fits_bfloat16(one[0]) for one in self._tensors.values()):
            self._tensors |= _converted(files, revision)

    def mapped(self, name: str, *shape: int) -> Tensor:
        """Return a tensor as it is stored. Only the pages that are read take memory."""
        if (tensor := self._tensors.pop(name, None)) is None:
            raise Unsupported(f"it has no {name}")
        if tensor.shape != shape:
            raise Unsupported(f"its {name} is {tuple(tensor.shape)}, not {shape}")
        return tensor

    def tensor(self, name: str, *shape: int) -> Tensor:
        """Return a copy of a small tensor, in the network's dtype."""
        return self.mapped(name, *shape).to(self.dtype, copy=True)

    def linear(self, name: str, inputs: int, outputs: int, bias: bool = False) -> Linear:
        """Return the layer that has these weights, and add it to `linears`."""
        weight = self.mapped(f"{name}.weight", outputs, inputs)
        if self.dtype != torch.float32:
            weight = weight.to(self.dtype)
        self.linears.append(Linear(weight, self.tensor(f"{name}.bias", outputs) if bias else None))
        return self.linears[-1]


def converted_folder(revision: str) -> Path:
    return cache_folder() / "converted" / f"{revision}-v{VERSION}"


def _fits_bfloat16(tensor: Tensor) -> bool:
    return tensor.dtype == torch.float32 and fits_mantissa(tensor, torch.bfloat16)


def _mapped(files: Iterable[Path]) -> dict[str, Tensor]:
    return {name: tensor for file in files for name, tensor in load_file(file).items()}


def _converted(files: list[Path], revision: str) -> dict[str, Tensor]:
    """Return the float32 tensors that bfloat16 holds exactly. A damaged copy is made again."""
    folder = converted_folder(revision)
    if (kept := _kept(folder)) is not None:
        return kept
    try:
        with lock(folder) as own:
            if (kept := _kept(folder)) is not None:  # Another process was first.
                return kept
            log.info("Keeping the weights in 16 bits, in %s. This happens once.", folder)
            _write(files, own.with_name(f".{own.name}"), folder)
    except (OSError, SafetensorError, VidgraphError) as error:
        reason = str(error).partition("\n")[0]
        log.warning(
            "The weights stay in float32, which takes twice the memory (%s). "
            "Set VIDGRAPH_CACHE to a folder with room that you can write to.",
            reason,
        )
    return _kept(folder) or {}


def _write(files: list[Path], draft: Path, folder: Path) -> None:
    try:
        remove(draft)
        for number, shard in enumerate(_shards(files)):
            save_weights(shard, draft, f"{number:04}.safetensors")
        if _kept(folder) is None:  # Without locks, another process may have finished by now.
            remove(folder)
            draft.replace(folder)
    finally:
        remove(draft)


def _kept(folder: Path) -> dict[str, Tensor] | None:
    with suppress(OSError, SafetensorError):
        return _mapped(file for file in folder.iterdir() if file.suffix == ".safetensors")
    return None


def _shards(files: list[Path]) -> Iterator[dict[str, Tensor]]:
    shard: dict[str, Tensor] = {}
    for file in files:
        for name in safe_open(file, "pt").keys():  # noqa: SIM118 (it is no dict)
            # Mapped anew each time, so that the float32 pages don't add up.
            wide = safe_open(file, "pt").get_tensor(name)
            if not _fits_bfloat16(wide):
                continue
            if shard and sum(one.nbytes for one in shard.values()) + wide.nbytes // 2 > SHARD_BYTES:
                yield shard
                shard = {}
            shard[name] = wide.bfloat16()
    yield shard
