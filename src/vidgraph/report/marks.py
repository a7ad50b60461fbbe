"""The words of a sentence that have boxes, found in its text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vidgraph.corpus.boxes import box_frame
from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import Caption, Clip
from vidgraph.predictions import Prediction


@dataclass(frozen=True)
class Mark:
    word: str
    # Its class, and how many words before it have that class. Equal keys get equal colours.
    key: tuple[str, int]
    boxes: list[tuple[int, Sequence[float]]]  # A frame, and a box on it.
    frame: int  # Where the word is annotated, or the frame that the model attended to most.
    attention: Sequence[float] = ()


Sentence = list[str | Mark]
_Found = tuple[str, list[tuple[int, Sequence[float]]], int, Sequence[float]]


def predicted_sentence(prediction: Prediction) -> Sentence:
    found: dict[int, _Found] = {}
    for word in prediction.objects or []:
        attention = word.frame_attention
        peak = attention.index(max(attention))
        found[word.index] = (word.name, list(enumerate(word.boxes)), peak, attention)
    return _split(prediction.caption, words_of(prediction.caption), found)


def true_sentence(caption: Caption, clip: Clip, times: Sequence[float]) -> Sentence:
    found: dict[int, _Found] = {}
    for box in caption.boxes:
        frame = box_frame(box, clip, times)
        for token, name in zip(box.words, box.classes, strict=False):
            found.setdefault(token, (name, [], frame, ()))[1].append((frame, box.xyxy))
    return _split(caption.text, caption.tokens, found)


def marks_of(sentence: Sentence) -> list[Mark]:
    return [piece for piece in sentence if isinstance(piece, Mark)]


def colour_numbers(sentences: Sequence[Sentence]) -> dict[tuple[str, int], int]:
    keys = dict.fromkeys(mark.key for sentence in sentences for mark in marks_of(sentence))
    return {key: number for number, key in enumerate(keys)}


def _split(text: str, tokens: Sequence[str], found: dict[int, _Found]) -> Sentence:
    """Cuts `text` at the tokens that have boxes. Joined again, the pieces are the text."""
    sentence: Sentence = []
    seen: Counter[str] = Counter()
    taken = searched = 0
    for index, token in enumerate(tokens if found else ()):
        match = re.compile(re.escape(token), re.IGNORECASE).search(text, searched)
        if not token or match is None:
            continue
        searched = match.end()
        if index in found:
            name, boxes, frame, attention = found[index]
            mark = Mark(match[0], (name, seen[name]), boxes, frame, attention)
            sentence += [text[taken : match.start()], mark]
            seen[name] += 1
            taken = searched
    return [piece for piece in (*sentence, text[taken:]) if piece != ""]
