"""Text as token ids, and the sequences that the language model reads."""

from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vidgraph.errors import VidgraphError
from vidgraph.features.vlm import Architecture
from vidgraph.models.vlm import thoughts

PROMPT, PADDING = 0, -1  # Blocks of a packed sequence. Its captions count from 1.


@dataclass(frozen=True)
class Prompt:
    """One clip, and the instruction, up to where the answer starts."""

    ids: Int[Tensor, " token"]
    positions: Int[Tensor, "axis token"]  # One axis, or Qwen's time, height and width.
    visual: Float[Tensor, "visual dim"]  # One for each placeholder in `ids`.

    def followed_by(self, text: list[int]) -> "Prompt":
        """Return the prompt with more text, whose positions count on along every axis."""
        later = self.positions[:, -1:] + 1 + torch.arange(len(text), device=self.ids.device)
        ids = torch.cat([self.ids, self.ids.new_tensor(text)])
        return Prompt(ids, torch.cat([self.positions, later], dim=1), self.visual)


class Text:
    """Users' text stays text: `<image>` in a caption is seven characters, not a control token."""

    def __init__(self, tokenizer: Tokenizer, architecture: Architecture) -> None:
        # Not transformers' wrapper, which changes it in each call, and threads share it.
        self._backend = tokenizer
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = True
        self._lead, self.end = architecture.answer_lead, self._id(architecture.answer_end)
        added = self._backend.get_added_tokens_decoder()
        self.control = frozenset(number for number, token in added.items() if token.special)

    def _id(self, token: str) -> int:
        if (number := self._backend.token_to_id(token)) is None:
            raise VidgraphError(f"The model's tokenizer lacks {token}. Copy or download it again.")
        return number

    def encode(self, text: str) -> list[int]:
        return list(self._backend.encode(text, add_special_tokens=False).ids)

    def answer(self, caption: str) -> list[int]:
        return [*self.encode(self._lead + caption.strip()), self.end]

    def decode(self, ids: list[int]) -> str:
        return str(self._backend.decode(ids, skip_special_tokens=True))

    def without_thinking(self, template: list[int]) -> list[int]:
        """Close the thought that a Thinking model's template opens."""
        start = 1 + self._last_control(template)
        tail = self.decode(template[start:])
        closing = thoughts.closing(tail)
        return [*template[:start], *self.encode(tail + closing)] if closing else template

    def _last_control(self, ids: list[int]) -> int:
        return max(place for place, token in enumerate(ids) if token in self.control)

    def instructed(self, template: list[int], instruction: str) -> list[int]:
        """The instruction ends the user's turn. The text before it is tokenised again with it."""
        end = len(template) - 1 - template[::-1].index(self.end)
        start = 1 + self._last_control(template[:end])
        words = self.encode(self.decode(template[start:end]) + instruction)
        return [*template[:start], *words, *template[end:]]


@dataclass(frozen=True)
class Packed:
    """Sequence packing: each clip is one sequence, of its prompt and then all of its captions.

    Each caption starts with the prompt's last token and its position, and sees only the prompt
    and itself. So it is read as if it stood alone, and the prompt is computed once.
    """

    ids: Int[Tensor, "clip token"]
    positions: Int[Tensor, "axis clip token"]
    blocks: Int[Tensor, "clip token"]
    targets: Int[Tensor, " answer"]  # For each place whose block is a caption's, in order.

    @classmethod
    def of(cls, prompts: list[Prompt], answers: list[list[Tensor]]) -> "Packed":
        rows = []
        for prompt, own in zip(prompts, answers, strict=True):
            last, first = prompt.ids[-1:], prompt.positions[:, -1:]
            ids = [prompt.ids[:-1], *(torch.cat([last, answer[:-1]]) for answer in own)]
            steps = [first + torch.arange(len(answer), device=last.device) for answer in own]
            positions = torch.cat([prompt.positions[:, :-1], *steps], dim=1)
            blocks = [torch.full_like(part, number) for number, part in enumerate(ids)]
            rows.append((torch.cat(ids), positions.T, torch.cat(blocks)))
        id_rows, position_rows, block_rows = map(list, zip(*rows, strict=True))
        return cls(
            pad_sequence(id_rows, batch_first=True),
            pad_sequence(position_rows, batch_first=True).permute(2, 0, 1),
            pad_sequence(block_rows, batch_first=True, padding_value=PADDING),
            torch.cat([answer for own in answers for answer in own]),
        )

    @property
    def visible(self) -> Bool[Tensor, "clip 1 query key"]:
        query, key = self.blocks[:, :, None], self.blocks[:, None, :]
        return ((key == PROMPT) | (key == query)).tril()[:, None]


def left_padded(prompts: list[Prompt], filler: int) -> tuple[Tensor, Tensor, Tensor]:
    """Ids and mask [clip, token], and positions [axis, clip, token], ready for generation."""

    def pad(rows: list[Any], value: int = 0) -> Tensor:
        return pad_sequence(rows, batch_first=True, padding_value=value, padding_side="left")

    ids = [prompt.ids for prompt in prompts]
    positions = pad([prompt.positions.T for prompt in prompts]).permute(2, 0, 1)
    return pad(ids, filler), pad([torch.ones_like(row) for row in ids]), positions
