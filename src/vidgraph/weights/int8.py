"""A frozen linear layer that multiplies in 8-bit integers, on x86 CPUs.

Weights have a scale for each output, and inputs one for each row. Both are first rotated by a
Hadamard matrix, as in QuaRot (Ashkboos et al. 2024). That leaves their product unchanged, and
spreads the few large channels that would otherwise use up the range. Nothing is calibrated.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from jaxtyping import Float, Int8
from torch import Tensor

BLOCK = 64  # Channels that are rotated together.
# AVX2 adds two products in 16 bits, and 2 * 255 * 64 is the most that can't saturate.
LARGEST_WEIGHT, LARGEST_INPUT = 64, 127


class Rows(NamedTuple):
    """Quantised inputs, which several layers can share."""

    values: Int8[Tensor, "row inputs"]
    scales: Float[Tensor, "row 1"]


class Int8Linear:
    def __init__(
        self,
        weight: Int8[Tensor, "inputs outputs"],
        scales: Float[Tensor, " outputs"],
        bias: Float[Tensor, " outputs"] | None = None,
    ) -> None:
        """`weight` and `scales` are from `quantise_weight`."""
        kernel = _MappedProduct if torch.cpu._is_vnni_supported() else _PackedProduct
        self._product, self._bias = kernel(weight, scales), bias

    def __call__(self, rows: Float[Tensor, "row inputs"] | Rows) -> Float[Tensor, "row outputs"]:
        values, scales = rows if isinstance(rows, Rows) else quantise_rows(rows)
        product = self._product(values)
        if self._bias is None:
            return product.mul_(scales)
        return torch.addcmul(self._bias, product, scales, out=product)


class _MappedProduct:
    """Reads the weights where they lie, so it starts at once. It is fast only with AVX-512 VNNI."""

    def __init__(self, weight: Tensor, scales: Tensor) -> None:
        self._weight, self._scales = weight, scales

    def __call__(self, values: Int8[Tensor, "row inputs"]) -> Float[Tensor, "row outputs"]:
        sums = torch._int_mm(values, self._weight)
        return sums.view(torch.float32).copy_(sums).mul_(self._scales)  # Cast in place.


class _PackedProduct:
    """Copies the weights into oneDNN's layout, whose AVX2 kernel takes unsigned inputs."""

    def __init__(self, weight: Tensor, scales: Tensor) -> None:
        self._packed = torch.ops.onednn.qlinear_prepack(weight.T.contiguous(), None)
        self._scales, self._zeros = scales.clone(), torch.zeros(len(scales), dtype=torch.long)
        # Given the inputs' zero point, oneDNN would sum the weights again at every call.
        self._offsets = torch.zeros_like(scales)
        self._offsets = -self(weight.new_zeros(1, len(weight)))[0]

    def __call__(self, values: Int8[Tensor, "row inputs"]) -> Float[Tensor, "row outputs"]:
        inputs = values.view(torch.uint8) ^ 128, 1.0, 0  # Plus 128, with a scale and zero point.
        weight = self._packed, self._scales, self._zeros, self._offsets
        output = 1.0, 0, torch.float32
        return torch.ops.onednn.qlinear_pointwise(*inputs, *weight, *output, "none", [], "")


def has_int8() -> bool:
    """Return whether torch has fast integer products here, as it does on x86 with AVX2."""
    vectors = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return vectors and "onednn" in torch.backends.quantized.supported_engines


def quantise_weight(
    weight: Float[Tensor, "outputs inputs"],
) -> tuple[Int8[Tensor, "inputs outputs"], Float[Tensor, " outputs"]]:
    values, scales = quantise_rows(weight.float(), LARGEST_WEIGHT)
    return values.T.contiguous(), scales[:, 0]  # In this layout, a small batch is a third faster.


def quantise_rows(rows: Float[Tensor, "row inputs"], largest: int = LARGEST_INPUT) -> Rows:
    size = math.gcd(rows.shape[1], BLOCK)
    rotated = (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)
    peaks = torch.maximum(rotated.amax(dim=1, keepdim=True), -rotated.amin(dim=1, keepdim=True))
    scales = peaks.div_(largest).clamp_(min=torch.finfo(torch.float32).tiny)
    return Rows(rotated.div_(scales).round_().to(torch.int8), scales)


@cache
def _hadamard(size: int) -> Float[Tensor, "size size"]:
    """Return Sylvester's orthonormal Hadamard matrix. `size` is a power of two."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2), _hadamard(size // 2))
