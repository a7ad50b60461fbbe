"""A checkpoint's tensors, mapped from disk in as few bits as the network will compute with.

Many models are trained in bfloat16 and published in float32, so 16 bits lose nothing. Their weights
are converted once and kept in the cache, and so are those of a network that computes in int8.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.io.files import cache_folder, remove
from vidgraph.weights.download import lock
from vidgraph.weights.files import save_weights
from vidgraph.weights.int8 import Int8Linear, quantise_weight
from vidgraph.weights.linear import Linear

log = logging.getLogger(__name__)
VERSION = 1  # Of a converted folder. Any change to `quantise_weight` needs a new one.
INDEX = "shards.json"
# A file's pages are given back only when all its tensors are dropped, so files are small.
SHARD_BYTES = 32 << 20


class Unsupported(Exception):
    """The checkpoint is not what its reader implements. The message says how it differs."""


class Checkpoint:
    """Hands out each tensor once, to a network that computes in float32 on the CPU."""

    def __init__(self, files: list[Path], revision: str, int8: bool = False) -> None:
        """`revision` names the content of the safetensors `files`.

        With `int8`, the linear layers multiply in 8-bit integers.
        """
        self.int8 = int8
        try:
            self._tensors = _mapped(files)
        except (OSError, SafetensorError) as error:
            raise Unsupported(f"its weights can't be read ({error})") from error
        if self.int8:
            self._tensors |= _converted(files, revision, 8)
        # A matrix's first row tells whether the model was trained in bfloat16.
        elif any(one.dim() == 2 and _fits_bfloat16(one[0]) for one in self._tensors.values()):
            self._tensors |= _converted(files, revision, 16)

    def mapped(self, name: str, *shape: int) -> Tensor:
        """Return a tensor as it is stored. Only the pages that are read take memory."""
        if (tensor := self._tensors.pop(name, None)) is None:
            raise Unsupported(f"it has no {name}")
        if tensor.shape != shape:
            raise Unsupported(f"its {name} is {tuple(tensor.shape)}, not {shape}")
        return tensor

    def tensor(self, name: str, *shape: int) -> Tensor:
        """Return a copy of a small tensor, in float32."""
        return self.mapped(name, *shape).to(torch.float32, copy=True)

    def linear(
        self, name: str, inputs: int, outputs: int, bias: bool = False
    ) -> Linear | Int8Linear:
        """Return the layer that has these weights."""
        added = self.tensor(f"{name}.bias", outputs) if bias else None
        if (scales := f"{name}.weight.scales") in self._tensors:
            weight = self.mapped(f"{name}.weight", inputs, outputs)
            return Int8Linear(weight, self.mapped(scales, outputs), added)
        weight = self.mapped(f"{name}.weight", outputs, inputs)
        if self.int8:  # The cache couldn't keep them.
            return Int8Linear(*quantise_weight(weight), added)
        return Linear(weight, added)


def converted_folder(revision: str, bits: int) -> Path:
    return cache_folder() / "converted" / f"{revision}-{bits}bit-v{VERSION}"


def _fits_bfloat16(tensor: Tensor) -> bool:
    """Return whether a tensor is float32, and bfloat16 would hold it exactly."""
    if tensor.dtype != torch.float32:
        return False
    return not np.bitwise_or.reduce(tensor.numpy().view(np.uint32), axis=None) & 0xFFFF


def _narrowed(name: str, tensor: Tensor, bits: int) -> dict[str, Tensor]:
    """Return what the cache keeps in place of a tensor, which may be nothing."""
    if bits == 16:
        return {name: tensor.bfloat16()} if _fits_bfloat16(tensor) else {}
    if tensor.dim() != 2 or "embed" in name:
        return {}
    return dict(zip((name, f"{name}.scales"), quantise_weight(tensor), strict=True))


def _mapped(files: Iterable[Path]) -> dict[str, Tensor]:
    return {name: tensor for file in files for name, tensor in load_file(file).items()}


def _converted(files: list[Path], revision: str, bits: int) -> dict[str, Tensor]:
    """Return the converted tensors, or none if they can't be kept. A damaged copy is made again."""
    folder = converted_folder(revision, bits)
    if (kept := _kept(folder)) is not None:
        return kept
    try:
        with lock(folder) as own:
            if (kept := _kept(folder)) is not None:  # Another process was first.
                return kept
            log.info("Keeping the weights in %d bits, in %s. This happens once.", bits, folder)
            _write(_shards(files, bits), own.with_name(f".{own.name}"), folder)
    except (OSError, SafetensorError, VidgraphError) as error:
        reason = str(error).partition("\n")[0]
        log.warning(
            "The converted weights can't be kept, which costs time and memory (%s). "
            "Set VIDGRAPH_CACHE to a folder with room that you can write to.",
            reason,
        )
    return _kept(folder) or {}


def _write(shards: Iterable[dict[str, Tensor]], draft: Path, folder: Path) -> None:
    try:
        remove(draft)
        names: list[str] = []
        for shard in shards:
            names.append(f"{len(names):04}.safetensors")
            save_weights(shard, draft, names[-1])
        (draft / INDEX).write_text(json.dumps(names))
        if _kept(folder) is None:  # Without locks, another process may have finished by now.
            remove(folder)
            draft.replace(folder)
    finally:
        remove(draft)


def _kept(folder: Path) -> dict[str, Tensor] | None:
    with suppress(OSError, ValueError, SafetensorError):
        return _mapped(folder / name for name in json.loads((folder / INDEX).read_bytes()))
    return None


def _shards(files: list[Path], bits: int) -> Iterator[dict[str, Tensor]]:
    shard: dict[str, Tensor] = {}
    for file in files:
        for name in safe_open(file, "pt").keys():  # noqa: SIM118 (it is no dict)
            # Mapped anew each time, so that the float32 pages don't add up.
            narrow = _narrowed(name, safe_open(file, "pt").get_tensor(name), bits)
            if shard and sum(one.nbytes for one in (shard | narrow).values()) > SHARD_BYTES:
                yield shard
                shard = {}
            shard |= narrow
    yield shard
