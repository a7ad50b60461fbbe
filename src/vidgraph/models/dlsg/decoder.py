"""The language decoder: an attention LSTM, then a language LSTM (D-LSG section 3.1)."""

from collections.abc import Callable
from itertools import pairwise

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from vidgraph.models.dlsg import DlsgSettings
from vidgraph.models.dlsg.encoder import VisualWords
from vidgraph.models.dlsg.layers import CHANNELS, ChannelLinear, affinity
from vidgraph.models.dlsg.packed import Tokens, recur
from vidgraph.models.hast.reused import Reused
from vidgraph.models.interface import Captions
from vidgraph.models.search import Beams, Stepped, Tensors

Attended = Float[Tensor, "caption 2 visual"]  # Attention, summed over a caption's steps.
Layer = Callable[[Tensor], Tensor]
_STATE = ("attention_hidden", "attention_cell", "language_hidden", "language_cell")


def _reused(layer: nn.Linear) -> Layer:
    weight = Reused(layer.weight.T)

    def apply(values: Tensor) -> Tensor:
        product = values @ weight
        return product + layer.bias.to(product.dtype)

    return apply


class PackedLSTM(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, 4 * width)
        self.recurrent = nn.Parameter(torch.empty(4 * width, width))
        self.norm = nn.LayerNorm(width)
        for weight in (self.input.weight, self.recurrent):
            nn.init.uniform_(weight, -(width**-0.5), width**-0.5)  # As nn.LSTM starts.

    def forward(
        self, gates: Float[Tensor, "token gates"], sizes: list[int], hidden: Tensor, cell: Tensor
    ) -> tuple[Float[Tensor, "token dim"], Tensor, Tensor]:
        """The normalised outputs, and the last step's hidden and cell state."""
        hiddens, cells = recur(gates, sizes, hidden, cell, self.recurrent)
        return self.norm(hiddens), hiddens[-sizes[-1] :], cells[-sizes[-1] :]


class Decoder(nn.Module):
    def __init__(self, settings: DlsgSettings, vocabulary: int) -> None:
        super().__init__()
        hidden, width = settings.hidden_width, settings.graph_width
        self.embedding = nn.Embedding(vocabulary, settings.word_width)
        self.attention_lstm = PackedLSTM(settings.word_width, hidden)
        self.overview = nn.Linear(CHANNELS * width, 4 * hidden, bias=False)
        self.query = nn.Linear(hidden, CHANNELS * settings.attention_width)
        self.key = ChannelLinear(width, settings.attention_width, bias=False)
        self.language_lstm = PackedLSTM(CHANNELS * width + hidden, hidden)
        self.output = nn.Linear(hidden, vocabulary)
        self.dropout = nn.Dropout(settings.dropout)

    def precompute(self, visual: VisualWords) -> Tensors:
        """All that does not depend on the step, as [clip, ...]."""
        words = visual.words.transpose(0, 1).contiguous()
        memory = {"words": words, "keys": self.key(visual.words).transpose(0, 1).contiguous()}
        if visual.absent is None:
            mean = words.mean(dim=2)
        else:
            memory["absent"] = visual.absent[:, None]
            present = ~memory["absent"].mT
            mean = (words * present).sum(dim=2) / present.sum(dim=2)
        # What the global vector adds to the attention LSTM's gates.
        memory["overview"] = self.overview(self.dropout(mean.flatten(1)))
        return memory

    def start(self, rows: int) -> Tensors:
        return dict.fromkeys(_STATE, self.output.weight.new_zeros(rows, self.output.in_features))

    def forward(
        self,
        words: Int[Tensor, " token"],
        tokens: Tokens,
        state: Tensors,
        memory: Tensors,
        largest: tuple[Layer, Layer] | None = None,
    ) -> tuple[Float[Tensor, "token word"], Tensors, Float[Tensor, "row 2 column visual"]]:
        """Logits, the state after the last step, and the attention over the visual words.

        Neither LSTM reads the other's past, so each runs over all given steps in one go.
        `largest` stand for the language LSTM's input layer and the output layer.
        """
        language_input, output = largest or (self.language_lstm.input, self.output)
        before = [state[name] for name in _STATE]
        gates = self.attention_lstm.input(self.dropout(self.embedding(words)))
        gates = gates + memory["overview"].index_select(0, tokens.row)
        focus, *attention_state = self.attention_lstm(gates, tokens.sizes, *before[:2])

        queries = tokens.pad(self.query(focus)).unflatten(2, (CHANNELS, -1)).transpose(1, 2)
        attention = affinity(queries, memory["keys"], memory.get("absent"))
        contexts = tokens.pack((attention @ memory["words"]).transpose(1, 2)).flatten(1)

        gates = language_input(self.dropout(torch.cat([contexts, focus], dim=1)))
        said, *language_state = self.language_lstm(gates, tokens.sizes, *before[2:])
        state = dict(zip(_STATE, attention_state + language_state, strict=True))
        return output(self.dropout(said)), state, attention

    def step(self, beams: Beams, state: Tensors, memory: Tensors) -> Stepped:
        """One step of `search`."""
        place = beams.clip * beams.slots + beams.slot
        tokens = Tokens(beams.clip, place, beams.clips, beams.slots, [len(place)])
        logits, state, _ = self(beams.words, tokens, state, memory)
        return logits, state, {}

    def teacher_force(
        self, visual: VisualWords, captions: Captions, teacher: float
    ) -> tuple[Float[Tensor, "token word"], Attended]:
        """Logits, packed as `Tokens.of(captions.lengths)`, and each caption's summed attention.

        One coin for each step decides whether the batch reads its true words or the model's own.
        The steps from one own word up to the next are known in advance, and run together.
        """
        memory = self.precompute(visual)
        memory = {name: value.index_select(0, captions.clip) for name, value in memory.items()}
        lengths, longest = captions.lengths, int(captions.lengths[0])
        own = (torch.rand(longest - 1) >= teacher).tolist() if teacher < 1 else []
        cuts = [0, *(step for step, is_own in enumerate(own, start=1) if is_own), longest]
        given, state = captions.words_before(), self.start(len(lengths))
        attended = state[_STATE[0]].new_zeros(memory["words"].shape[:3])
        logits: list[Tensor] = []
        guesses, largest = given[:, 0], None
        if len(cuts) > 2:
            largest = _reused(self.language_lstm.input), _reused(self.output)
        for first, end in pairwise(cuts):
            tokens = Tokens.of(lengths[lengths > first].clamp(max=end) - first, given.device)
            rows = tokens.rows
            words = torch.cat([guesses[:rows, None], given[:rows, first + 1 : end]], dim=1)
            state = {name: value[:rows] for name, value in state.items()}
            if rows < len(memory["words"]):
                memory = {name: value[:rows] for name, value in memory.items()}
            scores, state, attention = self(tokens.pack(words), tokens, state, memory, largest)
            logits.append(scores)
            guesses = scores[-tokens.sizes[-1] :].argmax(dim=1)
            weights = tokens.pack(attention.detach().transpose(1, 2))
            attended.index_add_(0, tokens.row, weights.to(attended.dtype))
        return logits[0] if len(logits) == 1 else torch.cat(logits), attended
