"""The two-LSTM language decoder (HAST, section 3.3), with or without regions."""

from functools import partial

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from vidgraph.models.hast import TopDownSettings
from vidgraph.models.hast.attention import AttentionWeights, Memory, RegionAttention, RowAttention
from vidgraph.models.hast.encoder import EncodedRows
from vidgraph.models.hast.reused import Reused
from vidgraph.models.interface import Captions
from vidgraph.models.search import Beams, Found, Stepped, Tensors, search
from vidgraph.models.settings import DecodeSettings

Gates = Float[Tensor, "sentence 4*dim"]  # Input, forget, output, candidate.
Words = Int[Tensor, " sentence"]
States = Float[Tensor, "sentence dim"]
Decoded = tuple[Float[Tensor, "word dim"], AttentionWeights | None]  # In `packed` order.
_VALUES = ("rows", "nodes")  # These of the memory are only ever right of `@`, so may be `Reused`.
_STATE = ("attention", "attention_cell", "language", "language_cell")


def mixed_words(true_words: Words, logits: Float[Tensor, "sentence word"], teacher: float) -> Words:
    """Scheduled sampling: the true word with probability `teacher`, else the model's likeliest."""
    taught = torch.rand(len(true_words), device=true_words.device) < teacher
    return torch.where(taught, true_words, logits.argmax(dim=1))


def lstm_update(gates: Gates, cell: States) -> tuple[States, States]:
    """The next hidden state and cell."""
    sigmoids, candidate = gates.split(3 * cell.shape[1], dim=1)
    let_in, keep, let_out = sigmoids.sigmoid().chunk(3, dim=1)
    cell = keep * cell + let_in * candidate.tanh()
    return let_out * cell.tanh(), cell


class TopDownDecoder(nn.Module):
    """Its memory comes from `precompute_rows` and, if it has regions, `regions.precompute`."""

    def __init__(
        self, settings: TopDownSettings, vocabulary: int, regions: RegionAttention | None
    ) -> None:
        super().__init__()
        self.width = width = settings.hidden_width
        self.embedding = nn.Embedding(vocabulary, settings.word_width)
        # The attention LSTM's gates come in three parts, of which only the last needs the loop.
        self.word_gates = nn.Linear(settings.word_width, 4 * width, bias=False)
        self.pooled_gates = nn.Linear(width, 4 * width)
        self.attention_gates = nn.Linear(2 * width, 4 * width, bias=False)
        self.temporal = RowAttention(settings)
        self.regions = regions
        self.language_gates = nn.Linear(3 * width, 4 * width)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(width, vocabulary)

    def precompute_rows(self, encoded: EncodedRows) -> Tensors:
        rows, pooled, mask = encoded
        return {"pooled_gates": self.pooled_gates(pooled)} | self.temporal.precompute(rows, mask)

    def logits(self, hidden: Float[Tensor, "word dim"]) -> Float[Tensor, "word vocabulary"]:
        return self.output(self.dropout(hidden))

    def teacher_force(self, memory: Tensors, captions: Captions, teacher: float = 1.0) -> Decoded:
        """Follows the given sentences. Each leaves the batch at its end, so no step is padding."""
        memory = {name: value.index_select(0, captions.clip) for name, value in memory.items()}
        reused = {name: Reused(memory.pop(name)) for name in _VALUES if name in memory}
        reused |= {name: Reused(weight) for name, weight in self._weights().items()}
        state = self._start(len(captions.clip))
        previous = captions.packed(captions.words_before())
        counts = previous.batch_sizes.tolist()
        if teacher >= 1:
            known_gates = self._word_gates(previous.data).split(counts)
        hidden, attended = [], []
        for position, words in enumerate(previous.data.split(counts)):
            if len(words) < len(state["language"]):
                state = {name: value[: len(words)] for name, value in state.items()}
                memory = {name: value[: len(words)] for name, value in memory.items()}
            if position and teacher < 1:
                words = mixed_words(words, self.output(state["language"]), teacher)
            gates = known_gates[position] if teacher >= 1 else self._word_gates(words)
            state, alignment = self._step(gates + memory["pooled_gates"], state, memory | reused)
            hidden.append(state["language"])
            if alignment is not None:
                attended.append(alignment)
        joined = [torch.cat(steps) for steps in zip(*attended, strict=True)]
        return torch.cat(hidden), AttentionWeights(*joined) if joined else None

    def generate(self, memory: Tensors, decode: DecodeSettings, max_words: int) -> Found:
        """With regions, the traces are those of `AttentionWeights.summary`."""
        state = self._start(len(memory["pooled_gates"]))
        return search(self._search_step, state, memory, decode, max_words)

    def _search_step(self, beams: Beams, state: Tensors, memory: Tensors) -> Stepped:
        gates = self._word_gates(beams.words) + memory["pooled_gates"][beams.clip]
        state, alignment = self._step(gates, state, memory | self._weights(), beams)
        return self.logits(state["language"]), state, alignment.summary() if alignment else {}

    def _word_gates(self, words: Words) -> Gates:
        return self.word_gates(self.dropout(self.embedding(words)))

    def _weights(self) -> Tensors:
        attention, language = self.attention_gates.weight, self.language_gates.weight
        return {"attention_weight": attention.T, "language_weight": language.T}

    def _start(self, sentences: int) -> Tensors:
        return dict.fromkeys(_STATE, self.output.weight.new_zeros(sentences, self.width))

    def _step(
        self, gates: Gates, state: Tensors, memory: Memory, beams: Beams | None = None
    ) -> tuple[Tensors, AttentionWeights | None]:
        """The memory has a row for each sentence or, with `beams`, for each clip."""
        inputs = torch.cat([state["language"], state["attention"]], dim=1)
        gates = gates + inputs @ memory["attention_weight"]
        attention, attention_cell = lstm_update(gates, state["attention_cell"])

        queries = attention[:, None] if beams is None else beams.by_clip(attention)
        by_sentence = partial(torch.squeeze, dim=1) if beams is None else beams.by_beam
        seen, alignment = self.temporal(queries, memory), None
        if self.regions is not None:
            regions, alignment = self.regions(queries, memory)
            seen, alignment = seen + regions, AttentionWeights(*map(by_sentence, alignment))

        inputs = torch.cat([attention, by_sentence(seen), state["language"]], dim=1)
        gates = self.language_gates.bias + inputs @ memory["language_weight"]
        language = lstm_update(gates, state["language_cell"])
        return dict(zip(_STATE, (attention, attention_cell, *language), strict=True)), alignment
