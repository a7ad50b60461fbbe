"""Standardises features with statistics of the training clips."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

# The least scale, as a share of the features' own size. A few clips may barely differ.
MIN_SCALE = 0.01


class Standardiser(nn.Module):
    """Subtracts each dimension's mean, and divides all by one standard deviation.

    A scale for each dimension would amplify those that are nearly constant.
    """

    mean: Float[Tensor, " dim"]
    scale: Float[Tensor, ""]

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(()))
        self._sums, self._count = torch.zeros(2, width, dtype=torch.float64), 0

    def partial_fit(self, rows: Float[Tensor, "row dim"]) -> None:
        """Take the statistics from these rows, and from those of all earlier calls."""
        rows = rows.double()
        self._sums += torch.stack([rows.sum(dim=0), rows.square().sum(dim=0)])
        self._count += len(rows)
        if self._sums.any():  # Or there is nothing to measure, as in a store that is not read.
            mean, square = self._sums / self._count
            variance = (square - mean.square()).mean().clamp(min=MIN_SCALE**2 * square.mean())
            self.mean.copy_(mean)
            self.scale.copy_(variance.sqrt())

    def affine(self, dtype: torch.dtype) -> tuple[Float[Tensor, " dim"], Float[Tensor, " dim"]]:
        """Return the weight and bias that do what `forward` does."""
        weight = torch.ones_like(self.mean) / self.scale
        return weight.to(dtype), (-self.mean * weight).to(dtype)

    def forward(self, features: Float[Tensor, "*any dim"]) -> Float[Tensor, "*any dim"]:
        return (features - self.mean.to(features.dtype)).div_(self.scale)
