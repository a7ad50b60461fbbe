"""Frozen linear layers for inference on a CPU, whose weights may be narrower than their sums."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from vidgraph.weights.int8 import Int8Linear, quantise_rows

BLOCK_WEIGHTS = 1 << 19  # Upcast at a time, so that they stay in the CPU's cache.


class Linear:
    """Computes in its input's dtype, to which narrower weights are upcast at each use."""

    def __init__(self, weight: Float[Tensor, "outputs inputs"], bias: Tensor | None = None) -> None:
        self._weight, self._bias = weight, bias

    def __call__(self, rows: Float[Tensor, "row inputs"]) -> Float[Tensor, "row outputs"]:
        if self._weight.dtype == rows.dtype:
            return functional.linear(rows, self._weight, self._bias)
        # Many rows are bound by arithmetic, not by memory, and gain from larger blocks.
        size = BLOCK_WEIGHTS * max(len(rows) // 128, 1)
        blocks = self._weight.split(max(size // rows.shape[1], 1))
        product = torch.cat([functional.linear(rows, one.to(rows.dtype)) for one in blocks], dim=1)
        return product if self._bias is None else product.add_(self._bias)


def apply_each(
    layers: Sequence[Linear | Int8Linear], rows: Float[Tensor, "row inputs"]
) -> list[Float[Tensor, "row outputs"]]:
    """Apply several layers to the same rows, which are quantised only once."""
    shared = quantise_rows(rows) if isinstance(layers[0], Int8Linear) else rows
    return [layer(shared) if isinstance(layer, Int8Linear) else layer(rows) for layer in layers]
