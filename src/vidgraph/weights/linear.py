"""A frozen linear layer for inference on a CPU, whose weights may be narrower than its sums."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

BLOCK_WEIGHTS = 1 << 19  # Upcast at a time, so that they stay in the CPU's cache.
PACKED_ROWS = 3072  # FBGEMM takes twice as long for each weight to pack a much taller matrix.


class Linear:
    """Computes in its input's dtype, to which narrower weights are upcast at each use.

    `pack` makes float32 inputs faster, but takes about as long as 500 rows do.
    """

    def __init__(self, weight: Float[Tensor, "outputs inputs"], bias: Tensor | None = None) -> None:
        self._weight, self._bias = weight, bias
        self._packed: list[torch.ScriptObject] = []

    def __call__(self, rows: Float[Tensor, "row inputs"]) -> Float[Tensor, "row outputs"]:
        if self._packed:
            parts = [torch.ops.quantized.linear_dynamic_fp16(rows, one) for one in self._packed]
        elif self._weight.dtype == rows.dtype:
            return functional.linear(rows, self._weight, self._bias)
        else:
            # Many rows are bound by arithmetic, not by memory, and gain from larger blocks.
            size = BLOCK_WEIGHTS * max(len(rows) // 128, 1)
            blocks = self._blocks(max(size // rows.shape[1], 1))
            parts = [functional.linear(rows, one.to(rows.dtype), bias) for one, bias in blocks]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def pack(self, scratch: Tensor) -> None:
        """Hand the weights to FBGEMM, which holds them in float16 and computes in float32.

        Nothing changes where torch has no FBGEMM, or where float16 would lose some of them.
        `scratch` is a flat float32 tensor to work in, of `PACKED_ROWS` rows or more.
        """
        if self._packed or not has_fbgemm():
            return
        packed = []
        for block, bias in self._blocks(PACKED_ROWS):
            if not fits_float16(wide := scratch[: block.numel()].view_as(block).copy_(block)):
                return
            packed.append(torch.ops.quantized.linear_prepack_fp16(wide, bias))
        self._packed, self._weight = packed, torch.empty(0)

    def _blocks(self, outputs: int) -> list[tuple[Tensor, Tensor | None]]:
        weights = self._weight.split(outputs)
        biases = [None] * len(weights) if self._bias is None else self._bias.split(outputs)
        return list(zip(weights, biases, strict=True))


def pack_layers(layers: list[Linear]) -> None:
    """Pack the layers in as many threads as torch has."""
    threads = torch.get_num_threads()
    largest = max(layer._weight[:PACKED_ROWS].numel() for layer in layers)

    def pack_share(first: int) -> None:
        # Temporary tensors between the packed ones would fragment the heap.
        scratch = torch.empty(largest)
        for layer in layers[first::threads]:
            layer.pack(scratch)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(pack_share, range(threads)))


def has_fbgemm() -> bool:
    """Return whether torch runs packed layers with FBGEMM, as it does on x86 with AVX2."""
    engines = torch.backends.quantized
    return "fbgemm" in engines.supported_engines and engines.engine in ("x86", "fbgemm")


def fits_mantissa(weight: Tensor, dtype: torch.dtype) -> bool:
    """Return whether no value of a float32 tensor has more significant bits than `dtype` keeps."""
    dropped = round(torch.finfo(dtype).eps / torch.finfo(torch.float32).eps) - 1
    return not np.bitwise_or.reduce(weight.numpy().view(np.uint32), axis=None) & dropped


def fits_float16(weight: Tensor) -> bool:
    """Return whether float16 holds a float32 matrix.

    Only its subnormal values may move, by 3e-8 at most: a millionth of the largest, or less.
    """
    if not fits_mantissa(weight, torch.float16):
        return False
    lowest, highest = weight.aminmax()
    return 2**-5 <= max(-lowest.item(), highest.item()) <= torch.finfo(torch.float16).max
