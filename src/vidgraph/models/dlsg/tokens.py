"""Sentences packed step by step, so that no layer works on padding."""

from dataclasses import dataclass

import torch
from jaxtyping import Int
from torch import Tensor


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
    def of(cls, lengths: Int[Tensor, " caption"], device: torch.device) -> "Tokens":
        """`lengths` are on the CPU, positive, and longest first."""
        columns = int(lengths[0])
        filled = torch.arange(columns)[:, None] < lengths
        column, row = filled.nonzero(as_tuple=True)
        row, place = torch.stack([row, row * columns + column]).to(device, non_blocking=True)
        return cls(row, place, len(lengths), columns, filled.sum(dim=1).tolist())

    def pad(self, values: Tensor, dim: int = 0) -> Tensor:
        """Turns the token dimension into row and column, with zeros where there is no token."""
        shape = list(values.shape)
        shape[dim] = self.rows * self.columns
        grid = values.new_zeros(shape).index_add_(dim, self.place, values)
        return grid.unflatten(dim, (self.rows, self.columns))

    def pack(self, grid: Tensor, dim: int = 0) -> Tensor:
        """The inverse of `pad`."""
        return grid.flatten(dim, dim + 1).index_select(dim, self.place)
