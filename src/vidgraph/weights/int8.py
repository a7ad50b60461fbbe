"""A frozen linear layer that multiplies in 8-bit integers, on x86 CPUs.

Weights have a scale for each output, and inputs one for each row. Both are first rotated by a
Hadamard matrix, as in QuaRot (Ashkboos et al. 2024). That leaves their product unchanged, and
spreads the few large channels that would otherwise use up the range. Nothing is calibrated.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from jaxtyping import Float, Int8, UInt8
from torch import Tensor

BLOCK = 64  # Channels that are rotated together.
# AVX2 adds two products in 16 bits, and 2 * 255 * 64 is the most that can't saturate.
LARGEST_WEIGHT, LARGEST_INPUT, INPUT_ZERO = 64, 127, 128


class Rows(NamedTuple):
    """Quantised inputs, which several layers can share."""

    values: UInt8[Tensor, "row inputs"]
    scales: Float[Tensor, "row 1"]


class Int8Linear:
    def __init__(
        self,
        weight: Int8[Tensor, "outputs inputs"],
        scales: Float[Tensor, " outputs"],
        bias: Float[Tensor, " outputs"] | None = None,
    ) -> None:
        """`weight` and `scales` are from `quantise_weight`."""
        self._packed = torch.ops.onednn.qlinear_prepack(weight, None)
        self._scales, self._bias = scales.clone(), bias
        self._zeros = torch.zeros(len(scales), dtype=torch.long)
        # Given the inputs' zero point, oneDNN would sum the weights again at every call.
        self._offsets = torch.zeros_like(scales)
        self._offsets = -self._product(torch.full_like(weight[:1], INPUT_ZERO, dtype=torch.uint8))[
            0
        ]

    def __call__(self, rows: Float[Tensor, "row inputs"] | Rows) -> Float[Tensor, "row outputs"]:
        values, scales = rows if isinstance(rows, Rows) else quantise_rows(rows)
        product = self._product(values)
        if self._bias is None:
            return product.mul_(scales)
        return torch.addcmul(self._bias, product, scales, out=product)

    def _product(self, values: UInt8[Tensor, "row inputs"]) -> Float[Tensor, "row outputs"]:
        weight = self._packed, self._scales, self._zeros, self._offsets
        output = 1.0, 0, torch.float32  # Its scale, zero point and dtype.
        return torch.ops.onednn.qlinear_pointwise(values, 1.0, 0, *weight, *output, "none", [], "")


def has_int8() -> bool:
    """Return whether torch has fast integer products here, as it does on x86 with AVX2."""
    vectors = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return vectors and "onednn" in torch.backends.quantized.supported_engines


def quantise_weight(
    weight: Float[Tensor, "outputs inputs"],
) -> tuple[Int8[Tensor, "outputs inputs"], Float[Tensor, " outputs"]]:
    rotated = _rotated(weight.float())
    scales = _scales(rotated, LARGEST_WEIGHT)
    return rotated.div_(scales).round_().to(torch.int8), scales[:, 0]


def quantise_rows(rows: Float[Tensor, "row inputs"]) -> Rows:
    rotated = _rotated(rows)
    scales = _scales(rotated, LARGEST_INPUT)
    # The cast truncates, so the half makes it round.
    torch.addcmul(torch.tensor(INPUT_ZERO + 0.5), rotated, scales.reciprocal(), out=rotated)
    return Rows(rotated.to(torch.uint8), scales)


def _scales(matrix: Float[Tensor, "row column"], largest: int) -> Float[Tensor, "row 1"]:
    peaks = torch.maximum(matrix.amax(dim=1, keepdim=True), -matrix.amin(dim=1, keepdim=True))
    return peaks.div_(largest).clamp_(min=torch.finfo(torch.float32).tiny)


def _rotated(matrix: Float[Tensor, "row column"]) -> Float[Tensor, "row column"]:
    size = math.gcd(matrix.shape[1], BLOCK)
    return (matrix.reshape(-1, size) @ _hadamard(size)).view(matrix.shape)


@cache
def _hadamard(size: int) -> Float[Tensor, "size size"]:
    """Return Sylvester's orthonormal Hadamard matrix. `size` is a power of two."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2), _hadamard(size // 2))
