"""The band of a clip's adjacency: each region against the regions of frames f-1, f and f+1."""

import numpy as np
import torch
from jaxtyping import Bool, Float, Shaped
from torch import Tensor
from torch.nn import functional

from vidgraph.io.store import Arrays


def counted(regions: Arrays, min_score: float, device: torch.device) -> Bool[Tensor, "frame N"]:
    """The regions that are nodes. Padding scores -1."""
    scores = regions["scores"]
    return torch.from_numpy((scores >= 0) & (scores > min_score)).to(device)


def candidates(nodes: Shaped[Tensor, "frame N ..."]) -> Shaped[Tensor, "frame 3*N ..."]:
    """For each frame, the nodes of the one before, its own and the next; zeros beyond the ends."""
    edge = torch.zeros_like(nodes[:1])
    padded = torch.cat([edge, nodes, edge])
    return torch.cat([padded[:-2], padded[1:-1], padded[2:]], dim=1)


def transposed(band: Float[Tensor, "frame N 3*N"]) -> Float[Tensor, "frame N 3*N"]:
    """The band of the transposed matrix."""
    before, own, after = (block.mT for block in band.chunk(3, dim=-1))
    return torch.cat([after.roll(1, dims=0), own, before.roll(-1, dims=0)], dim=-1)


def best_neighbours(
    band: Float[Tensor, "frame N 3*N"], nodes: Bool[Tensor, "frame N"], kept: int
) -> np.ndarray:
    """[frame, N, kept]: each node's other nodes from the highest value down, then -1."""
    allowed = nodes[:, :, None] & candidates(nodes)[:, None, :]
    allowed.diagonal(nodes.shape[1], dim1=1, dim2=2).fill_(False)
    # A stable sort rather than topk: still objects tie, and every p must see the same order.
    order = band.masked_fill(~allowed, -torch.inf).argsort(dim=-1, descending=True, stable=True)
    ranked = order.masked_fill(~allowed.gather(-1, order), -1)[..., :kept]
    padded = functional.pad(ranked, (0, kept - ranked.shape[-1]), value=-1)
    return padded.cpu().numpy().astype(np.int16)
