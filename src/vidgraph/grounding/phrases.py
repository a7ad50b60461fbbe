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
    "air viewer".split()
)
# Heads that name a quality, a feeling, an event's manner or a way of filming.
_ABSTRACT = frozenset(
    """ability accuracy action activity addition affection agility ambiance ambience anger angle
    anticipation appeal appearance aspect atmosphere attention attitude balance beauty bond calm
    camaraderie care chaos charm clarity color colour comfort composition concentration confidence
    context contrast control coordination creativity curiosity delight depth detail determination
    direction drama ease effect effort elegance emotion emphasis energy enjoyment enthusiasm
    excitement experience expertise fear feel feeling focus freedom friendship fun grace harmony
    haste humor humour idea impression intensity interaction interest joy lighting love manner
    mood motion movement mystery narrative nostalgia pace passion peace perspective pleasure
    precision presence pride process progress purpose quality relaxation rhythm safety second
    sense sequence serenity silence simplicity situation skill slow-motion speed strength style
    success surprise suspense teamwork technique tension texture theme tone tranquility transition
    unison urgency vibe warmth zoom""".split()  # noqa: SIM905
)
_NESS_THINGS = frozenset({"business", "harness", "lioness", "witness", "wilderness", "baroness"})
_ABSENT = frozenset({"absent", "missing"})
_LACKING = frozenset({"without", "lack", "absence", "devoid", "instead"})
# Verbs whose negation says that their object is not there: "isn't wearing a hat".
_HAVING = frozenset("be have wear hold carry contain show include feature use see".split())  # noqa: SIM905
_SEEN = frozenset({"visible", "present", "see", "show"})  # As in "the driver is not visible".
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
_POINTING = ("", "the", "this", "a still")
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
    """Return the phrases in order, less those that are abstract or said to be absent."""
    parsed, starts = _english()(_without_capitals(caption)), word_starts(caption)
    phrases = []
    for chunk, head in _chunks(parsed) if starts else ():
        first = head.i  # Of a noun with hyphens, which the parser splits.
        while first - 2 >= chunk.start and parsed[first - 1].text_with_ws == "-":
            first -= 2
        word = parsed[first : head.i + 1]
        lemma = (word.text.removesuffix(head.text) + head.lemma_).lower()
        before_of = parsed[head.i + 1 : head.i + 2].text.lower() == "of"
        if head.pos_ == "PRON" or lemma in _NOT_THINGS or (lemma in _AMOUNTS and before_of):
            continue
        if lemma in _THINGS_AT_TIMES and (before_of or chunk[:-1].text.lower() in _POINTING):
            continue
        if _is_abstract(lemma) or _is_filming(chunk) or _is_absent(head):
            continue
        position = max(bisect(starts, head.idx) - 1, 0)
        spelled = (caption[span.start_char : span.end_char] for span in (chunk, word))
        phrases.append(Phrase(next(spelled), next(spelled), position, lemma, head.tag_ in _PLURAL))
    return phrases


def _without_capitals(caption: str) -> str:
    """Return the caption for the parser, which takes capitals for names. No letter moves.

    A sentence in capitals or in title case is lowered. In any other, so is a long word in capitals.
    """

    def lowered(text: str) -> str:
        return "".join(c.lower() if len(c.lower()) == 1 else c for c in text)

    def sentence(found: re.Match[str]) -> str:
        words = re.findall(r"[^\W\d_]{2,}", found[0])
        if sum(word[0].isupper() for word in words[1:]) > 0.6 * len(words[1:]):
            return lowered(found[0])
        return re.sub(r"\b[A-Z]{3,}\b", lambda word: lowered(word[0]), found[0])

    return re.sub(r"[^.!?\n]+", sentence, caption)


def _is_abstract(lemma: str) -> bool:
    return lemma in _ABSTRACT or (lemma.endswith("ness") and lemma not in _NESS_THINGS)


def _is_filming(chunk: Any) -> bool:
    """Return whether it is "the camera pans", whose verb the parser takes for a noun."""
    return bool(re.search(r"\bcamera (\w+ly )?(pan|tilt|zoom|move|track|cut)s$", chunk.text, re.I))


def _is_absent(noun: Any) -> bool:
    """Return whether the caption says that the thing is not there."""
    head, before = noun.head, noun.doc[max(noun.left_edge.i - 1, 0) : noun.left_edge.i].text
    denials = {word.lower_ for word in noun.lefts} & {"no", "neither", "not"}
    if denials or before.lower() in ("no", "nor", "not"):
        words = f"{before} {noun.doc[noun.left_edge.i : noun.i]}".lower()
        return not re.search(r"\b(a|the) \W?no\b", words)  # "A no parking sign" is there.
    if noun.dep_ == "conj":  # "No cars or people", but not "no hat and a red coat".
        anew = _has_child(noun, {"a", "an", "the"}) and _has_child(head, {"no"})
        turns = _has_child(head, {"but"}) or (anew and not _has_child(head, {"or"}))
        return not turns and _is_absent(head)
    if noun.dep_ == "pobj" and head.lower_ == "of":  # "A lack of trees", "no sign of a dog".
        governing = {head.head.lemma_, *(word.lower_ for word in head.lefts)}
        lacking = governing & {*_LACKING, "empty", "free"}
        return bool(lacking) or (head.head.pos_ == "NOUN" and _is_absent(head.head))
    negated = any(child.dep_ == "neg" for child in head.children)
    if noun.dep_ in ("pobj", "dobj", "attr"):
        unhad = (negated or head.head.lower_ == "without") and head.lemma_ in _HAVING
        return unhad or head.lemma_ in _LACKING or head.lower_ in _ABSENT
    said = {child.lower_ for child in head.children if child.dep_ == "acomp"}
    if noun.dep_ == "nsubjpass":
        said.add(head.lemma_)
    return noun.dep_.startswith("nsubj") and bool(said & (_SEEN if negated else _ABSENT))


def _has_child(token: Any, words: set[str]) -> bool:
    return any(child.lower_ in words for child in token.children)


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
