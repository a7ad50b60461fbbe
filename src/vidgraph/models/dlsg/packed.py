"""Sentences packed step by step, so that no layer works on padding, and an LSTM over them.

nn.LSTM can't take inputs that were projected once for a whole clip, and a loop under autograd
writes a gradient the size of the weights at every step. Here that gradient is one product.
"""

from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float, Int, Shaped
from torch import Tensor
from torch.autograd.function import once_differentiable


@dataclass(frozen=True)
class Tokens:
    """Where packed tokens lie in a grid. A row of it shares one set of visual words.

    In training a row is a caption and a column is a step; in search, a clip and a beam.
    """

    row: Int[Tensor, " token"]
    place: Int[Tensor, " token"]  # In the flattened grid.
    rows: int
    columns: int
    sizes: list[int]  # Tokens at each step.

    @classmethod
    def of(
        cls, lengths: Int[Tensor, " caption"], device: torch.device, columns: int | None = None
    ) -> "Tokens":
        """`lengths` are on the CPU, and positive. Within a step, longer rows come first.

        torch's own packing would wait for the device to undo that sorting.
        """
        lengths, order = lengths.sort(descending=True, stable=True)
        filled = torch.arange(int(lengths[0]))[:, None] < lengths
        column, rank = filled.nonzero(as_tuple=True)
        row, columns = order[rank], columns or len(filled)
        row, place = torch.stack([row, row * columns + column]).to(device, non_blocking=True)
        return cls(row, place, len(lengths), columns, filled.sum(dim=1).tolist())

    def pad(self, values: Shaped[Tensor, "token ..."]) -> Shaped[Tensor, "row column ..."]:
        """With zeros where there is no token."""
        grid = values.new_zeros(self.rows * self.columns, *values.shape[1:])
        return grid.index_add_(0, self.place, values).unflatten(0, (self.rows, self.columns))

    def pack(self, grid: Shaped[Tensor, "row column ..."]) -> Shaped[Tensor, "token ..."]:
        return grid.flatten(0, 1).index_select(0, self.place)


def recur(
    inputs: Float[Tensor, "token gates"],
    sizes: list[int],
    hidden: Float[Tensor, "row dim"],
    cell: Float[Tensor, "row dim"],
    weight: Float[Tensor, "gates dim"],
) -> tuple[Float[Tensor, "token dim"], Float[Tensor, "token dim"]]:
    """Every token's hidden and cell state. Step t serves the first `sizes[t]` rows.

    `inputs` are what the tokens add to the gates, which are input, forget, output, candidate.
    It runs in the weights' precision.
    """
    with torch.autocast(inputs.device.type, enabled=False):
        return _Recurrence.apply(inputs.to(weight.dtype), sizes, hidden, cell, weight)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: Tensor, sizes: list[int], hidden: Tensor, cell: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        width, transposed = weight.shape[1], weight.T
        gates = inputs.new_empty(inputs.shape)
        hiddens, cells = (inputs.new_empty(len(inputs), width) for _ in range(2))
        hiddens_before, cells_before = [], []
        steps = (values.split(sizes) for values in (inputs, gates, hiddens, cells))
        for size, given, step_gates, next_hidden, next_cell in zip(sizes, *steps, strict=True):
            hidden, cell = hidden[:size], cell[:size]
            hiddens_before.append(hidden)
            cells_before.append(cell)
            torch.addmm(given, hidden, transposed, out=step_gates)[:, : 3 * width].sigmoid_()
            let_in, keep, let_out, candidate = step_gates.chunk(4, dim=1)
            cell = torch.addcmul(keep * cell, let_in, candidate.tanh_(), out=next_cell)
            hidden = torch.mul(let_out, cell.tanh(), out=next_hidden)
        context.sizes = sizes
        before = torch.cat(hiddens_before), torch.cat(cells_before)
        context.save_for_backward(gates, cells, *before, weight)
        return hiddens, cells

    @staticmethod
    @once_differentiable
    def backward(context: Any, by_hiddens: Tensor, by_cells: Tensor) -> tuple[Tensor | None, ...]:
        """`by_x` is the loss's gradient by x."""
        gates, cells, hiddens_before, cells_before, weight = context.saved_tensors
        let_in, keep, let_out, candidate = gates.chunk(4, dim=1)
        squashed = cells.tanh()
        cell_to_hidden = let_out * (1 - squashed.square())
        # Each gate's local slope, for all steps at once. The loop scales them in place.
        by_let_in = candidate * let_in * (1 - let_in)
        by_keep = cells_before * keep * (1 - keep)
        by_let_out = squashed * let_out * (1 - let_out)
        by_candidate = let_in * (1 - candidate.square())
        by_gates = torch.cat([by_let_in, by_keep, by_let_out, by_candidate], dim=1)
        by_hidden, by_cell = (cells.new_zeros(context.sizes[0], cells.shape[1]) for _ in range(2))
        packed = (by_hiddens, by_cells, by_gates, cell_to_hidden, keep)
        steps = zip(*(values.split(context.sizes) for values in packed), strict=True)
        for from_hidden, from_cell, step_gates, slope, kept in reversed(list(steps)):
            hidden = by_hidden[: len(kept)].add_(from_hidden)
            cell = by_cell[: len(kept)].add_(from_cell).addcmul_(hidden, slope)
            step_gates.mul_(torch.cat([cell, cell, hidden, cell], dim=1))
            torch.mm(step_gates, weight, out=hidden)
            cell.mul_(kept)
        return by_gates, None, by_hidden, by_cell, by_gates.T @ hiddens_before
