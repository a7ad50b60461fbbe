"""Runs an `nn.LSTM` over time steps in the way that is fast on each device.

It stays outside autocast. Before version 9.13, cuDNN takes no bfloat16, and torch then loops over
the steps without a word; later ones may be given float16 with no loss scaling.
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from vidgraph.models.dlsg.packed import Tokens, recur


def read_whole(lstm: nn.LSTM, rows: Float[Tensor, "clip row dim"]) -> Float[Tensor, "clip row out"]:
    """For clips of one length. On a CPU, only these run in the fused kernel."""
    with torch.autocast(rows.device.type, enabled=False):
        return lstm(rows.to(next(lstm.parameters()).dtype))[0]


def read_packed(
    lstm: nn.LSTM, rows: Float[Tensor, "token dim"], steps: Tokens
) -> Float[Tensor, "token out"]:
    """For clips of unequal lengths. The LSTM is bidirectional, and has no dropout."""
    with torch.autocast(rows.device.type, enabled=False):
        rows = rows.to(next(lstm.parameters()).dtype)
        if not rows.is_cpu:
            return lstm(PackedSequence(rows, torch.tensor(steps.sizes)))[0].data
        # torch's own loop would write a gradient the size of the weights at every step.
        turned = _turned(torch.tensor(steps.sizes))
        for layer in range(lstm.num_layers):
            forward = _one_way(lstm, f"l{layer}", rows, steps.sizes)
            backward = _one_way(
                lstm, f"l{layer}_reverse", rows.index_select(0, turned), steps.sizes
            )
            rows = torch.cat([forward, backward.index_select(0, turned)], dim=1)
        return rows


def _turned(sizes: Int[Tensor, " step"]) -> Int[Tensor, " token"]:
    """For each packed token, the one at its place in the reversed clip."""
    filled = torch.arange(int(sizes[0])) < sizes[:, None]
    step, clip = filled.nonzero(as_tuple=True)
    return (sizes.cumsum(0) - sizes)[filled.sum(dim=0)[clip] - 1 - step] + clip


def _one_way(
    lstm: nn.LSTM, name: str, values: Float[Tensor, "token dim"], sizes: list[int]
) -> Float[Tensor, "token hidden"]:
    by_input, by_hidden = getattr(lstm, f"weight_ih_{name}"), getattr(lstm, f"weight_hh_{name}")
    bias = getattr(lstm, f"bias_ih_{name}") + getattr(lstm, f"bias_hh_{name}")
    gates = _candidate_last(functional.linear(values, by_input, bias), dim=1)
    start = values.new_zeros(sizes[0], lstm.hidden_size)
    return recur(gates, sizes, start, start, _candidate_last(by_hidden, dim=0))[0]


def _candidate_last(gates: Tensor, dim: int) -> Tensor:
    let_in, keep, candidate, let_out = gates.chunk(4, dim)
    return torch.cat([let_in, keep, let_out, candidate], dim)
