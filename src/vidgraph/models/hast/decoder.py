"""The two-LSTM language decoder (HAST, section 3.3), with or without regions."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from vidgraph.models.hast.attention import Gaze, RegionAttention, TemporalAttention
from vidgraph.models.hast.teaching import mixed_words, packed, words_before
from vidgraph.models.interface import Captions
from vidgraph.models.search import Beams, Found, Tensors, search
from vidgraph.settings.recipe import DecodeSettings, ModelSettings


@dataclass(frozen=True)
class Reading:
    """What the decoder gives at each word of some sentences, in the order of `packed`."""

    hidden: Float[Tensor, "word dim"]
    gaze: Gaze | None


class TopDownDecoder(nn.Module):
    """Its memory comes from `remember_rows` and, if it has regions, `regions.remember`."""

    def __init__(
        self, settings: ModelSettings, vocabulary: int, regions: RegionAttention | None
    ) -> None:
        super().__init__()
        width = settings.hidden_width
        self.embedding = nn.Embedding(vocabulary, settings.word_width)
        self.attention_lstm = nn.LSTMCell(settings.word_width + 2 * width, width)
        self.temporal = TemporalAttention(settings)
        self.regions = regions
        self.language_lstm = nn.LSTMCell(2 * width, width)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(width, vocabulary)

    def remember_rows(
        self,
        rows: Float[Tensor, "clip row dim"],
        pooled: Float[Tensor, "clip dim"],
        mask: Bool[Tensor, "clip row"],
    ) -> Tensors:
        return {"pooled": pooled} | self.temporal.remember(rows, mask)

    def logits(self, hidden: Float[Tensor, "word dim"]) -> Float[Tensor, "word vocabulary"]:
        return self.output(self.dropout(hidden))

    def read(self, memory: Tensors, captions: Captions, teacher: float = 1.0) -> Reading:
        """Follows given sentences. Each leaves the batch at its end, so no step is padding."""
        memory = {name: value.index_select(0, captions.clip) for name, value in memory.items()}
        state = self._start(memory.pop("pooled"))
        previous = packed(words_before(captions.words), captions)
        counts = previous.batch_sizes.tolist()
        embedded = self._embed(previous.data).split(counts)
        hidden, gazes = [], []
        for position, words in enumerate(previous.data.split(counts)):
            if len(words) < len(state["pooled"]):
                state, memory = _first(len(words), state), _first(len(words), memory)
            inputs = embedded[position]
            if position and teacher < 1:
                inputs = self._embed(mixed_words(words, self.output(state["language"]), teacher))
            state, gaze = self._step(inputs, state, memory)
            hidden.append(state["language"])
            if gaze is not None:
                gazes.append(gaze)
        joined = Gaze(*map(torch.cat, zip(*gazes, strict=True))) if gazes else None
        return Reading(torch.cat(hidden), joined)

    def write(self, memory: Tensors, decode: DecodeSettings, max_words: int) -> Found:
        """With regions, the traces are `best_regions` and `frame_attention`."""
        memory = dict(memory)
        state = self._start(memory.pop("pooled"))
        return search(self._search_step, state, memory, decode, max_words)

    def _search_step(
        self, beams: Beams, state: Tensors, memory: Tensors
    ) -> tuple[Tensor, Tensors, Tensors]:
        state, gaze = self._step(self._embed(beams.words), state, memory, beams)
        return self.logits(state["language"]), state, {} if gaze is None else gaze.summary()

    def _embed(self, words: Int[Tensor, " word"]) -> Float[Tensor, "word dim"]:
        return self.dropout(self.embedding(words))

    def _start(self, pooled: Float[Tensor, "sentence dim"]) -> Tensors:
        names = ("attention", "attention_cell", "language", "language_cell")
        return {"pooled": pooled} | dict.fromkeys(names, torch.zeros_like(pooled))

    def _step(
        self,
        words: Float[Tensor, "sentence dim"],
        state: Tensors,
        memory: Tensors,
        beams: Beams | None = None,
    ) -> tuple[Tensors, Gaze | None]:
        """The memory has a row for each sentence or, with `beams`, for each clip."""
        attention, attention_cell = self.attention_lstm(
            torch.cat([words, state["pooled"], state["language"]], dim=1),
            (state["attention"], state["attention_cell"]),
        )
        queries = attention[:, None] if beams is None else beams.by_clip(attention)
        by_sentence = _only_slot if beams is None else beams.by_beam
        seen, gaze = self.temporal(queries, memory), None
        if self.regions is not None:
            regions, gaze = self.regions(queries, memory)
            seen, gaze = seen + regions, Gaze(*map(by_sentence, gaze))
        language, language_cell = self.language_lstm(
            torch.cat([attention, by_sentence(seen)], dim=1),
            (state["language"], state["language_cell"]),
        )
        return {
            "pooled": state["pooled"],
            "attention": attention,
            "attention_cell": attention_cell,
            "language": language,
            "language_cell": language_cell,
        }, gaze


def _first(count: int, tensors: Tensors) -> Tensors:
    return {name: value[:count] for name, value in tensors.items()}


def _only_slot(values: Tensor) -> Tensor:
    return values.squeeze(1)
