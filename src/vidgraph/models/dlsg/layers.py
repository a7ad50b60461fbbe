"""Layers that hold one set of weights for the object channel and one for the motion channel."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional

CHANNELS = 2  # Objects (from appearance), then motion.


class ChannelLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        bound = inputs**-0.5  # As nn.Linear starts.
        self.weight = nn.Parameter(torch.empty(CHANNELS, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(CHANNELS, 1, outputs)) if bias else None

    def forward(self, values: Float[Tensor, "2 *any inputs"]) -> Float[Tensor, "2 *any outputs"]:
        rows = values.flatten(1, -2)
        if self.bias is None:
            rows = torch.bmm(rows, self.weight)
        else:
            rows = torch.baddbmm(self.bias, rows, self.weight)
        return rows.view(*values.shape[:-1], -1)


class ChannelNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(CHANNELS, 1, 1, width))
        self.bias = nn.Parameter(torch.zeros(CHANNELS, 1, 1, width))

    def forward(self, nodes: Float[Tensor, "2 clip node dim"]) -> Float[Tensor, "2 clip node dim"]:
        return torch.addcmul(self.bias, functional.layer_norm(nodes, nodes.shape[-1:]), self.weight)


def affinity(
    queries: Float[Tensor, "*any query dim"],
    keys: Float[Tensor, "*any key dim"],
    absent: Bool[Tensor, "*any 1 key"] | None,
    scaled: bool = True,
) -> Float[Tensor, "*any query key"]:
    """Return the softmax of dot products, which are divided by √dim if `scaled`.

    With every key absent it is uniform, never NaN.
    """
    logits = (queries * queries.shape[-1] ** -0.5 if scaled else queries) @ keys.mT
    if absent is not None:
        logits = logits.masked_fill(absent, torch.finfo(logits.dtype).min)
    return logits.softmax(dim=-1)
