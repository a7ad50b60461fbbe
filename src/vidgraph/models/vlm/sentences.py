"""Where a model's sentences end, so that a caption can stop after a whole one."""

import logging
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from vidgraph.models.vlm import DEFAULT_PROMPT

log = logging.getLogger(__name__)
SENTENCE_TOKENS, FREE_TOKENS = 120, 400  # The most for a sentence, and for a prompt of one's own.
NO_REPEAT_NGRAM = 3  # In a second draft.
_END = re.compile(r"""[.!?…।؟]+["”’')»]*(?=\s+\S|\s*\Z)|[。！？]+[”」』）]*""")
_ABBREVIATION = re.compile(
    r"\b(?:[A-Z]|Mrs?|Ms|Mme|Dr|Prof|Gov|Sen|Rep|Rev|Pres|Gen|Col|Capt|Lt|Sgt|St|Mt|Ft|Jr|Sr|No|Nr"
    r"|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec|Bros|Vol|Fig|vs|ft|feat|approx|e\.g|i\.e)\Z"
    r"|(?:\A|\n|\b(?:am|im|vom|zum|der|den|dem|des) )\s*\d+\Z"  # A list's number, or an ordinal.
)
# A quotation that has not closed. An apostrophe or an inch mark opens none.
_OPEN_QUOTE = re.compile(
    r"""(?<![^\s(:])(?:"(?=\w)[^"]*|['‘](?=[^\W\d])(?:[^'’]|['’]\w)*)\Z|“[^”]*\Z"""
)


class Draft(NamedTuple):
    """An answer as the model wrote it."""

    text: str
    tokens: int
    finished: bool  # By the model's end token.


def limits_for(prompt: str) -> tuple[int | None, int]:
    """Return the most sentences and tokens in an untrained model's answer to this prompt."""
    return (1, SENTENCE_TOKENS) if prompt.endswith(DEFAULT_PROMPT) else (None, FREE_TOKENS)


def caption_of(draft: Draft, most: int | None, without_repeats: Callable[[], Draft]) -> str:
    """Return up to `most` whole sentences of an answer.

    A first sentence that never ends is going in circles, so it is written again without repeats.
    """
    if (caption := whole_sentences(draft.text, most, draft.finished)) is not None:
        return caption
    draft = without_repeats()
    if (caption := whole_sentences(draft.text, most, draft.finished)) is not None:
        return caption
    log.warning("A caption had no end after %d tokens, so it ends in `…`.", draft.tokens)
    return f"{draft.text.strip()}…"


def sentence_ends(text: str) -> list[int]:
    """The places just after them. A full stop in a quotation or an abbreviation is none."""
    ends = []
    for mark in _END.finditer(text):
        before, after = text[: mark.end()], text[mark.end() :].lstrip()
        quoted = _OPEN_QUOTE.search(before)
        short = mark[0] == "." and after and _ABBREVIATION.search(text, 0, mark.start())
        if not (quoted or short or after[:1].islower()):
            ends.append(mark.end())
    return ends


def sentence_count(text: str) -> int:
    """The last may lack its full stop."""
    return 1 + sum(bool(text[end:].strip()) for end in sentence_ends(text))


def has_enough(text: str, most: int | None) -> bool:
    """Return whether to stop writing: after `most` sentences, or as a loop starts."""
    return bool(most and sentence_count(text) > most) or _before_repeat(text) is not None


def _before_repeat(text: str) -> int | None:
    """Return the number of sentences before the first that repeats an earlier one, if any does."""
    said = [text[start:end].strip() for start, end in pairwise([0, *sentence_ends(text)])]
    return next((n for n, sentence in enumerate(said) if sentence in said[:n]), None)


def whole_sentences(text: str, most: int | None, finished: bool) -> str | None:
    """Return up to `most` of them, or None if the text was cut off within its first.

    A text that was stopped as it began to loop ends before the repeat.
    """
    ends = sentence_ends(text)[: None if finished else _before_repeat(text)]
    if most and len(ends) >= most:
        return text[: ends[most - 1]].strip()
    if finished:
        return text.strip()
    return text[: ends[-1]].strip() if ends else None
