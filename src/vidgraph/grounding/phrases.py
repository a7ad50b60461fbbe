"""Finds the noun phrases of an English caption that name something to point at."""

import re
from bisect import bisect
from dataclasses import dataclass
from functools import cache
from typing import Any

from vidgraph.corpus.text import word_starts

# Heads that name the recording, or a place in it.
_NOT_THINGS = frozenset(
    "video clip footage scene shot image view close-up closeup background foreground distance "  # noqa: SIM905
    "front back bottom middle center centre side left right other one day night time way moment "
    "air".split()
)
# So do these, as in "at the camera" and "a photo of", but "holds a camera" names a thing.
_THINGS_AT_TIMES = frozenset({"camera", "frame", "photo", "photograph", "picture", "top"})
# Heads that only count what follows their "of".
_AMOUNTS = frozenset(
    "group pair couple bunch lot number set variety series kind type sort piece body".split()  # noqa: SIM905
)
_THINGS_IN_ING = frozenset(
    "awning building ceiling clothing crossing drawing dressing duckling dumpling earring icing "  # noqa: SIM905
    "frosting painting pudding railing scaffolding seasoning stocking wedding".split()
)
_POINTING = ("", "the", "this")
_PLURAL, _BEFORE_A_NOUN = ("NNS", "NNPS"), ("DET", "NUM", "ADJ", "NOUN")


@dataclass(frozen=True)
class Phrase:
    text: str  # As the caption spells it.
    word: str  # Its head noun, likewise.
    position: int  # Of that noun among the caption's words.
    lemma: str
    plural: bool = False

    def refers_to(self, earlier: "Phrase") -> bool:
        """As "the man" and "the tall man" do to "a tall man"."""
        first, *others = self.text.lower().split()
        same = (self.lemma, self.plural) == (earlier.lemma, earlier.plural)
        return same and first == "the" and set(others) <= set(earlier.text.lower().split())


@cache
def _english() -> Any:
    import spacy

    return spacy.load("en_core_web_sm", exclude=["ner"])


def noun_phrases(caption: str) -> list[Phrase]:
    parsed, starts = _english()(caption), word_starts(caption)
    phrases = []
    for chunk, head in _chunks(parsed) if starts else ():
        first = head.i  # Of a noun with hyphens, which the parser splits.
        while first - 2 >= chunk.start and parsed[first - 1].text_with_ws == "-":
            first -= 2
        word = parsed[first : head.i + 1].text
        lemma = (word.removesuffix(head.text) + head.lemma_).lower()
        before_of = parsed[head.i + 1 : head.i + 2].text.lower() == "of"
        if head.pos_ == "PRON" or lemma in _NOT_THINGS or (lemma in _AMOUNTS and before_of):
            continue
        if lemma in _THINGS_AT_TIMES and (before_of or chunk[:-1].text.lower() in _POINTING):
            continue
        position = max(bisect(starts, head.idx) - 1, 0)
        phrases.append(Phrase(chunk.text, word, position, lemma, head.tag_ in _PLURAL))
    return phrases


def _chunks(parsed: Any) -> list[tuple[Any, Any]]:
    """Each with its head. The parser learnt from newspapers, and misreads a caption's verb."""
    chunks = [
        (chunk[:-1], chunk[-2]) if _ends_in_a_verb(chunk) else (chunk, chunk.root)
        for chunk in parsed.noun_chunks
    ]
    covered = {token.i for chunk in parsed.noun_chunks for token in chunk}
    for noun in parsed:  # Those that it gave no role, as in "man holding a stick".
        following = [token.pos_ for token in parsed[noun.i + 1 : noun.i + 2]]
        is_last = following != ["NOUN"] and parsed[noun.i + 1 : noun.i + 2].text != "-"
        is_verb = _is_action(noun) or any(child.dep_ == "nsubj" for child in noun.children)
        if noun.pos_ == "NOUN" and noun.i not in covered and is_last and not is_verb:
            first = noun.i
            while first and first - 1 not in covered and parsed[first - 1].pos_ in _BEFORE_A_NOUN:
                first -= 1
            chunks.append((parsed[first : noun.i + 1], noun))
    return sorted(chunks, key=lambda pair: pair[1].i)


def _ends_in_a_verb(chunk: Any) -> bool:
    """As do "a dog tugs" and "two dogs meeting"."""
    if len(chunk) < 2 or chunk[-2].dep_ not in ("compound", "amod", "nmod"):
        return False
    single = chunk[0].lower_ in ("a", "an", "another") and chunk[0].dep_ == "det"
    counted = any(token.dep_ == "nummod" or token.lower_ in ("few", "couple") for token in chunk)
    if single and not counted and len(chunk) > 2 and chunk[-1].tag_ in _PLURAL:
        return bool(chunk[-1].lower_.endswith("s"))
    return chunk[-2].pos_ in ("NOUN", "PROPN") and _is_action(chunk[-1])


def _is_action(token: Any) -> bool:
    return bool(re.search("[aeiouy].*ing$", token.lower_)) and token.lower_ not in _THINGS_IN_ING
