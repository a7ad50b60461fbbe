"""Feeding given sentences to a decoder, and scoring its words."""

import torch
from jaxtyping import Float, Int, Shaped
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from vidgraph.models.interface import START, Captions


def packed(values: Shaped[Tensor, "caption step ..."], captions: Captions) -> PackedSequence:
    """Without the padding: the first step of every caption, then the second, and so on."""
    return pack_padded_sequence(values, captions.lengths, batch_first=True)


def words_before(words: Int[Tensor, "caption step"]) -> Int[Tensor, "caption step"]:
    return functional.pad(words[:, :-1], (1, 0), value=START)


def mixed_words(
    true_words: Int[Tensor, " caption"], logits: Float[Tensor, "caption word"], teacher: float
) -> Int[Tensor, " caption"]:
    """Scheduled sampling: the true word with chance `teacher`, else the model's likeliest."""
    taught = torch.rand(len(true_words), device=true_words.device) < teacher
    return torch.where(taught, true_words, logits.argmax(dim=1))


def word_loss(logits: Float[Tensor, "word vocabulary"], captions: Captions) -> Float[Tensor, ""]:
    """L_sent, from logits in the order of `packed`."""
    return functional.cross_entropy(logits, packed(captions.words, captions).data, reduction="sum")
