"""Keeps a caption to what the scan measured: no repeats, and no camera move that didn't happen."""

import colorsys
import re
from itertools import pairwise

import numpy as np

from vidgraph.corpus.text import words_of
from vidgraph.models.vlm.sentences import sentence_ends
from vidgraph.video.scan.camera import ANY_MOVE, MOVING, STATIC

# Each colour's name, after the hue in degrees at which it ends.
_HUES = {15: "red", 45: "orange", 70: "yellow", 165: "green", 260: "blue", 300: "purple"}
_HUES |= {340: "pink", 360: "red"}

_STILL = r"static|still|stationary|fixed|motionless|in place"
_VERB = (
    r"(?:pan(?:s|ned|ning)?|tilt(?:s|ed|ing)?|zoom(?:s|ed|ing)?|(?:mov|circl|rotat)(?:es?|ed|ing)"
    r"|(?:track|follow|pull|sweep|shift|drift)(?:s|ed|ing)?|push(?:es|ed|ing)?"
    r"|doll(?:y|ies|ied|ying))"
)
_FILLER = r"(?:\w+ly|then|now|also|first|is|was|be|does|not|never|doesn't|angle|position|to|"
_FILLER += r"can|seen|motion|movement|(?:begin|start|continue|seem|appear|remain|stay)s?)"
_PACE = r"(?:slow|gradual|quick|fast|slight|gentle|sweeping)"
# A claim about the camera, or the same of "the video", which can only pan, tilt or zoom.
_CLAIM = re.compile(
    rf"\b(?:(?:the|a) )?(?:camera(?:'s|[:*]+|, [^,.]+,)? (?:(?:{_FILLER}|(?:a )?{_PACE})[,:*]* )*"
    rf"(?:{_VERB}|{_STILL})"
    rf"|(?:video|shot|view|scene|clip|footage) (?:{_FILLER} )*(?:pans|tilts|zooms)"
    # "It then pans left", but not "it zooms off".
    rf"|(?:it|we) (?:{_FILLER} )*(?:pans?|zooms?)(?= (?:in|out|left|right|to the)\b)"
    # "There is a slow pan", but not "there is a pan".
    rf"|(?:there is|(?:video|shot|scene|clip)(?: \w+){{1,3}}) a {_PACE} (?:pan|tilt|zoom)"
    r"(?=[.,]|[ -](?:in|out|left|right|up|down|to|across|over|of)\b))\b",
    re.IGNORECASE,
)
# "The camera shows a barn, and then zooms in", but not "… shows pots and pans".
_LATER_MOVE = re.compile(
    r"\b[Tt]he (?:camera|video) .*?(?P<joint>,? (?:and|before|then) (?:then |\w+ly )*)"
    r"(?P<verb>(?:tilt|zoom)(?:s|ing)\b|pan(?:s|ning)(?= (?:left|right|up|down|to|across)\b))"
)
_KIND_OF_SHOT = re.compile(
    r"\b(?:slow |fast )?(static|panning|tilting|zooming|tracking) (?=shot\b)", re.IGNORECASE
)
_WAYS = r"\b(left|right|up|down|in|out)(?:wards?)?\b"
_CLAUSE_START = re.compile(r"(?: (?:as|while|and|but|before|after|then|when|where)|[,;:])+ $")
_OPENING = re.compile(r"[\W\d]*((as|while|then|next|and|but|when|now|\w+ly) )*", re.IGNORECASE)
_ONLY_FILMING = re.compile(r" (pan|zoom)\w*$")
_LEAD_IN = re.compile(r"(in|at|throughout|after|towards?|as) [^,]*", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r"[,;] (?:(?:and|as|while|but) )?(?=(?:an?|the|he|she|they) )| (?:as|while) "
)
# What follows a move may still say what is seen: "… zooms in on a dog".
_TARGET = re.compile(
    r" (?:to (?:show|reveal|focus on|capture)|(?:showing|revealing|capturing|focusing on)"
    r"|on|onto|across|over|along|past|around|follows|following|tracks) "
    r"(?!the (?:left|right|scene|frame)\b)(?=\w)"
)
# "A camel is walking in a pen." Without its "is", that is a noun phrase.
_ACTION = re.compile(
    r"((?:An?|The|Two|Three|Some|Several) [^,.]+?) (?:is|are) ((?:\w+ly )?\w+ing\b[^.]*\.?)"
)
_ANOTHER_CLAUSE = re.compile(r"\b(is|are|has|have|who|which|that|while|as|when|where|but|then)\b")


def blank_caption(colours: np.ndarray) -> str:
    """Return the caption of a blank segment, from its [step, 3] colours."""
    names = {_colour_name(*colour) for colour in np.unique(colours, axis=0).tolist()}
    name = names.pop() if len(names) == 1 else "blank"
    return f"{'An' if name == 'orange' else 'A'} {name} screen."


def _colour_name(*rgb: int) -> str:
    if max(rgb) < 40:
        return "black"
    if max(rgb) - min(rgb) < 30:
        return "white" if min(rgb) > 200 else "grey"
    hue = 360 * colorsys.rgb_to_hsv(*rgb)[0]
    return next(name for end, name in _HUES.items() if hue <= end)


def as_picture(caption: str, labelled: bool) -> str:
    """Return a frozen segment's caption as that of a picture. `labelled` has it say so at once.

    Asking is not enough: a small model has a camel "walking" in a still, whatever the prompt.
    """
    text = re.sub(r"\b([Tt]he|[Tt]his) (video|clip)(?= (\w+s|is)\b|,)", r"\1 picture", caption)
    says_so = re.match(
        r"(?i)(in )?(an?|the|this) (still )?(picture|photo|photograph|image)\b", text
    )
    if says_so or not (labelled and text):
        return text
    action = _ACTION.fullmatch(text)
    if not action or _ANOTHER_CLAUSE.search(f"{action[1]} {action[2]}"):
        return f"A still picture: {text}"
    return f"A still picture of {action[1][0].lower()}{action[1][1:]} {action[2]}"


def cleaned(caption: str, camera: str | None, moves: frozenset[str] = ANY_MOVE) -> str:
    """Return the caption without repeated sentences, and without moves that `camera` rules out.

    A camera that is `moving` rules out all but `moves`.
    """
    measured = {MOVING, *moves} if camera == MOVING else {camera} if camera else None
    edges = sorted({0, *sentence_ends(caption), len(caption)})
    kept: dict[tuple[str, ...], str] = {}
    for start, end in pairwise(edges):
        space, sentence = re.split(r"(?=\S)|\Z", caption[start:end], maxsplit=1)
        if sentence := _without_wrong_moves(sentence, measured) if measured else sentence:
            kept.setdefault(tuple(words_of(sentence)), space + sentence)
    if kept or not caption.strip():
        return "".join(kept.values()).strip()
    return f"The camera {_in_words(str(camera))}."  # It spoke of nothing else.


def _in_words(camera: str) -> str:
    return f"is {camera}" if camera in (STATIC, MOVING) else camera.replace(" ", "s ")


def _without_wrong_moves(sentence: str, measured: set[str]) -> str:
    """Return the sentence less each clause that states another move. Nothing may be left."""
    sentence = _KIND_OF_SHOT.sub(
        lambda kind: "" if _contradicts(kind[1].lower(), "", measured) else kind[0], sentence
    )
    for claim in _CLAIM.finditer(sentence):
        before, rest = sentence[: claim.start()], sentence[claim.end() :]
        following = _CLAUSE_END.search(rest)
        own = rest[: following.start()] if following else rest.rstrip(".!")
        joint = _CLAUSE_START.search(before)
        # In "a man who looks at the camera moves", the camera is not what moves.
        is_subject = joint or _OPENING.fullmatch(before) or _ONLY_FILMING.search(claim[0])
        if not is_subject or not _contradicts(claim[0].lower(), own.lower(), measured):
            continue
        main = before[: joint.start()] if joint else before.removesuffix("with ").rstrip(", ")
        target = _TARGET.search(sentence, claim.start(), claim.end() + len(own))
        if len(main.split()) > 2 and not _LEAD_IN.fullmatch(main):
            left = main + rest[len(own) :]  # "A dog runs as the camera pans."
        elif following and (not target or re.search(r"(?i)\b(as|while|when) $", before)):
            left = rest[following.end() :]  # "As the camera pans, a dog runs."
        elif target:
            left = f"The video shows {sentence[target.end() :]}"
        else:
            return ""
        return _without_wrong_moves(left[:1].upper() + left[1:], measured)
    later = _LATER_MOVE.search(sentence)
    if later and _contradicts(later["verb"], sentence[later.end() :].lower(), measured):
        return f"{sentence[: later.start('joint')]}."
    return sentence


def _contradicts(claim: str, rest: str, measured: set[str]) -> bool:
    """Return whether a clause, which is `claim` and then `rest`, can't be true of these moves."""
    denied = bool(re.search(r"\b(not|never)\b|n't", claim))
    if re.search(rf"({_STILL})$", claim):
        return denied == (STATIC in measured)
    if STATIC in measured:
        return not denied
    moves = [move.split() for move in measured - {MOVING}]
    kinds, ways = tuple(kind for kind, _ in moves), {way for _, way in moves}
    if denied:
        return " mov" in claim or (MOVING not in measured and kinds[0] in claim)
    # "Pans from left to right and zooms in" states two moves.
    text = re.sub(r" from (the )?\w+", "", f"{claim.split()[-1]}{rest}".replace("-", " "))
    for verb, after in re.findall(
        rf"(?:^|\b(?:and|then|before) (?:\w+ly )?)({_VERB})\b(?=(.*))", text
    ):
        stated = re.match(rf"(?: \w+ly| to| towards?| the| back)* {_WAYS}", after)
        if stated and stated[1] not in ways:
            return True
        # "Pans up" is common for a tilt.
        if not stated and verb.startswith(("pan", "tilt", "zoom")) and not verb.startswith(kinds):
            return True
    return False
