"""Starts a captioner at the words' frequencies.

From an even start, an LSTM without layer norm saturates to stand in for that bias, and then needs
hundreds of updates before it reads its input. A small data set has no more than that.
"""

import logging

import torch
from torch import nn

from vidgraph.corpus.text import caption_words
from vidgraph.corpus.types import Corpus
from vidgraph.corpus.vocabulary import END, Vocabulary
from vidgraph.models.settings import TextSettings

log = logging.getLogger(__name__)


@torch.no_grad()
def start_at_prior(
    layer: nn.Linear | None, vocabulary: Vocabulary, corpus: Corpus, text: TextSettings
) -> None:
    """The bias becomes the log of each word's share of the training split, with one use added."""
    if layer is None:
        log.warning("`text.word_prior` does nothing here, since the class has no `word_layer`.")
        return
    captions = (caption for clip in corpus.split("train") for caption in clip.captions)
    sentences = (vocabulary.encode(caption_words(one)[0][: text.max_words]) for one in captions)
    words = torch.tensor([word for sentence in sentences for word in (*sentence, END)])
    counts = words.bincount(minlength=len(vocabulary)) + 1
    layer.bias.copy_((counts / counts.sum()).log())
