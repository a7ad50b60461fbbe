"""Block-tridiagonal matrices over the regions of a clip.

A node has edges only within frames f-1, f and f+1, so its row of the (F·N)² adjacency matrix is
kept as those 3N entries. Entries that would lie before the first frame or after the last are 0.
"""

import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor

Band = Float[Tensor, "clip frame region 3*region"]


def previous_frame(values: Shaped[Tensor, "clip frame ..."]) -> Shaped[Tensor, "clip frame ..."]:
    return torch.cat([torch.zeros_like(values[:, :1]), values[:, :-1]], dim=1)


def next_frame(values: Shaped[Tensor, "clip frame ..."]) -> Shaped[Tensor, "clip frame ..."]:
    return torch.cat([values[:, 1:], torch.zeros_like(values[:, :1])], dim=1)


def columns(
    values: Shaped[Tensor, "clip frame region"],
) -> Shaped[Tensor, "clip frame 1 3*region"]:
    """A value for each node, laid out along a band's rows."""
    return torch.cat([previous_frame(values), values, next_frame(values)], dim=2)[:, :, None]


def from_neighbours(
    neighbours: Int[Tensor, "clip frame region p"], mask: Bool[Tensor, "clip frame region"]
) -> Bool[Tensor, "clip frame region 3*region"]:
    """An edge from each node to its neighbours, unless either end is masked."""
    # One column more takes the -1s.
    edges = mask.new_zeros(*mask.shape, 1 + 3 * mask.shape[2])
    edges.scatter_(3, neighbours.long() + 1, True)
    return edges[..., 1:] & mask[..., None] & columns(mask)


def transposed(band: Band) -> Band:
    backward, within, forward = band.chunk(3, dim=3)
    return torch.cat([previous_frame(forward).mT, within.mT, next_frame(backward).mT], dim=3)


def normalised(band: Band) -> Band:
    """D^-1/2 A D^-1/2, where D holds the row sums. A node of degree 0 gives zeros."""
    degrees = band.sum(dim=3)
    isolated = degrees == 0
    # Filled before the root as well, or the gradient would be 0 times infinity.
    scales = degrees.masked_fill(isolated, 1).rsqrt().masked_fill(isolated, 0)
    return scales[..., None] * band * columns(scales)


def product(
    band: Band, nodes: Float[Tensor, "clip frame region dim"]
) -> Float[Tensor, "clip frame region dim"]:
    """A X, as one batched product for each diagonal of blocks."""
    backward, within, forward = band.flatten(0, 1).chunk(3, dim=2)
    # All frames in a row: the blocks between one clip and the next are zero.
    frames = nodes.flatten(0, 1)
    sums = within @ frames
    sums[1:] += backward[1:] @ frames[:-1]
    sums[:-1] += forward[:-1] @ frames[1:]
    return sums.view(nodes.shape)
