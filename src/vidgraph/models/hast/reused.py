"""A matrix that every step of a decoder multiplies by.

Autograd would write a gradient the size of the matrix at each step, and add them up. Here the
steps only note their factors, and the gradient is one product at the end.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import pad_sequence

Uses = list[tuple[Tensor, Tensor]]  # A step's left factor, and the gradient by its product.


class Reused:
    """Stands for `matrix` on the right of `@`, during one forward pass.

    A [out, in].T weight takes [sentence, in]. A [sentence, item, dim] memory takes
    [sentence, 1, item], where later steps may leave out the last sentences.
    """

    def __init__(self, matrix: Tensor) -> None:
        if torch.is_autocast_enabled(matrix.device.type):
            matrix = matrix.to(torch.get_autocast_dtype(matrix.device.type))
        self._uses: Uses = []
        self._matrix = _SumUses.apply(matrix, self._uses)

    def __rmatmul__(self, left: Tensor) -> Tensor:
        return _Use.apply(left.to(self._matrix.dtype), self._matrix, self._uses)


def _part(matrix: Tensor, left: Tensor) -> Tensor:
    return matrix[: len(left)] if matrix.dim() == 3 else matrix


class _Use(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, matrix: Tensor, uses: Uses) -> Tensor:
        context.uses = uses
        context.save_for_backward(left, matrix)
        return left @ _part(matrix, left)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        left, matrix = context.saved_tensors
        context.uses.append((left, gradient))
        return gradient @ _part(matrix, left).mT, None, None


class _SumUses(torch.autograd.Function):
    """Every use depends on this node, so autograd reaches it after the last of them."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, uses: Uses) -> Tensor:
        context.uses, context.is_weight = uses, matrix.dim() == 2
        context.set_materialize_grads(False)
        return matrix.view_as(matrix)

    @staticmethod
    @once_differentiable
    def backward(context: Any, _: None) -> tuple[Tensor, None]:
        sides = list(zip(*context.uses, strict=True))
        context.uses.clear()
        if context.is_weight:
            lefts, gradients = map(torch.cat, sides)
            return (gradients.T @ lefts).T, None  # In the weight's own layout.
        lefts, gradients = (pad_sequence(list(side)).flatten(1, 2) for side in sides)
        return lefts.mT @ gradients, None
