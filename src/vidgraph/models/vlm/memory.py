"""What keeps the training of a large language model within a device's memory."""

from functools import partial
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize
from torch.utils.checkpoint import checkpoint

PASS_TOKENS = 2048  # Of one clip's captions in one pass. Each further pass reads the prompt again.
CHUNK_LOGITS = 2**26  # Computed at once. With their gradients, they take about 1 GB.
CPU_ACTIVATION_BYTES = 4e9  # Other jobs share a CPU's memory, so less than what is free is ours.


def split_answers(answers: list[Tensor]) -> list[list[Tensor]]:
    """Split one clip's captions, in order, into passes of at most `PASS_TOKENS` or one caption."""
    passes: list[list[Tensor]] = [[]]
    for answer in answers:
        if passes[-1] and sum(map(len, passes[-1])) + len(answer) > PASS_TOKENS:
            passes.append([])
        passes[-1].append(answer)
    return passes


def checkpoint_if_needed(decoder: Any, tokens: int, budget: float) -> None:
    """Use gradient checkpointing if a pass over so many tokens would keep more bytes than this."""
    config = decoder.config
    width = 3 * config.intermediate_size + 20 * config.hidden_size  # That a layer keeps of a token.
    if tokens * config.num_hidden_layers * width * decoder.dtype.itemsize > budget:
        decoder.activation_checkpointing_enable()
        decoder.disable_input_require_grads()  # Only reentrant checkpointing needs that.
    else:
        decoder.activation_checkpointing_disable()


def token_losses(
    head: nn.Module,
    states: Float[Tensor, "token dim"],
    targets: Int[Tensor, " token"],
    vocabulary: int,
    banned: list[int],
) -> Float[Tensor, " token"]:
    """Return each target's cross-entropy, among the tokens that are not `banned`.

    Many tokens go in chunks, whose logits are computed again in the backward pass.
    """

    def losses(states: Tensor, targets: Tensor) -> Tensor:
        logits = head(states)
        logits = logits.to(torch.promote_types(logits.dtype, torch.float))
        if banned:
            logits = logits.index_fill(1, targets.new_tensor(banned), -torch.inf)
        return functional.cross_entropy(logits, targets, reduction="none")

    size = max(CHUNK_LOGITS // vocabulary, 1)
    if len(targets) <= size:
        return losses(states, targets)
    chunks = zip(states.split(size), targets.split(size), strict=True)
    recomputed = partial(checkpoint, losses, use_reentrant=False, preserve_rng_state=False)
    return torch.cat([recomputed(*chunk) for chunk in chunks])


class _Upcast(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


def upcast_on_use(network: Any) -> None:
    """Have a network compute in float32, while its language model's matrices stay as they are."""
    large = {*network.get_decoder().modules(), network.lm_head}
    for module in list(network.modules()):
        if module in large and isinstance(module, nn.Embedding):  # Only the rows that it looks up.
            module.register_forward_hook(lambda _, inputs, output: output.float())
            continue
        for name, weight in list(module.named_parameters(recurse=False)):
            if module in large and weight.ndim > 1 and not weight.requires_grad:
                parametrize.register_parametrization(module, name, _Upcast(), unsafe=True)
            else:
                weight.data = weight.data.float()
