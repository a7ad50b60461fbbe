"""What a column's heading means, under the names that people and their tools give it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

Aliases = Mapping[str, tuple[str, ...]]
# Other names of each column, in order of preference. Case, spaces and underscores don't count.
ALIASES: Aliases = {
    "video": (
        *("video file", "video filename", "video path", "file name", "file", "file path", "path"),
        *("video name", "video id", "videos", "clip", "clip name", "clip id", "image id"),
    ),
    "caption": (
        *("captions", "sentence", "sentences", "description", "text", "prediction"),
        *("descriptions", "en cap", "raw"),
    ),
    "start": (
        *("start time", "start s", "start sec", "start seconds", "begin", "from"),
        *("start timestamp", "begin time", "begin time ss msec", "begin time hh mm ss ms"),
    ),
    "end": (
        *("end time", "end s", "end sec", "end seconds", "stop", "stop time", "to"),
        *("end timestamp", "stop timestamp", "end time ss msec", "end time hh mm ss ms"),
    ),
    "split": ("subset", "set", "partition"),
}
SOURCE = "source_video"  # The video that a row's own was cut from.
CHATS = ("messages", "conversations", "conversation")
PREDICTION_ALIASES: Aliases = {
    **ALIASES,
    "video": (*ALIASES["video"], "vid", "id", "name"),
    # Headings such as `pred_caption` come before these: beside one, `caption` is the truth.
    "prediction": ("caption", *ALIASES["caption"], "output", "response"),
}
# These mean a start and an end only where a table has both.
_TIME_PAIRS = [
    *((f"{word}in", f"{word}out") for word in ("", "time", "tc", "timecode", "mark", "source")),
    *((f"in{word}", f"out{word}") for word in ("point", "time")),
    *(("onset", "offset"), ("t0", "t1"), ("t1", "t2"), ("tstart", "tend")),
]
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),  # As Karpathy's splits.
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_UNIT = re.compile(r"[(\[] *(in )?(s|secs?|seconds|(h+:)?m+:ss) *[)\]]", re.IGNORECASE)
_TEXT = re.compile(r"(caption|sentence|description|text)s?\d*")
_TRUTH = re.compile(r"(gt|gts|truth|groundtruth|gold|true|ref|reference|target|label|human)s?\d*")
_SAID = re.compile(r"(gt|groundtruth|truth|reference|cap|paraphrase|narration)s?\d*")
_PREDICTED = re.compile(r"(pred|predict|predicted|prediction|generated|gen|hyp|hypothesis)s?\d*")
_OUTPUT = re.compile(r"(output|response|result|candidate|model|generation)s?")
_ANSWER = re.compile(r"(answer|response|output|completion)s?")
# Texts beside a caption, in the JSON of `caption` and in a caption folder's corrections.
_OF_OUR_OWN = ("objects", "unsupported", "boxes", "camera", "draft", "hash")
_FILLER = re.compile(r"answers?|caps?|\d+")
_TIME = re.compile(
    r"(time|timestamp|timecode|segment|span|interval|range|window|moment|temporal)s?"
)
_OF_A_TIME = re.compile(r"relevant|coordinates|clip|video|start|end|in|s|secs?|seconds")
_OTHER_UNIT = re.compile(r"frames?|ms|msec|millis|milliseconds")
_HALVES = {
    "start": re.compile(r"start.*|begin.*|onset|in|from|st|s"),
    "end": re.compile(r"end(?:time)?|stop.*|offset|out|to|ed|e"),
}
# A word that makes it a column about a text, as in `caption_author`.
_ABOUT = frozenset(
    "id author by annotator writer source language lang type kind style score length count "  # noqa: SIM905
    "date status file path url prompt question instruction title note notes comment "
    "category class task".split()
)


@lru_cache(maxsize=4096)
def words_in(heading: str) -> tuple[str, ...]:
    plain = _UNIT.sub("", unicodedata.normalize("NFKC", heading))
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold()))


def key_of(heading: str) -> str:
    return "".join(words_in(heading))


def unnumbered(heading: str) -> str:
    """The key of `Description 2`, `caption_b` or `text10`, less its number."""
    *words, last = words_in(heading) or ("",)
    stem = "" if words and last in tuple("abcde") else re.sub(r"\d{1,2}$", "", last)
    return "".join([*words, stem])


def columns_of(role: str, headings: Sequence[str], aliases: Aliases = ALIASES) -> list[int]:
    """Return the columns under the role's best name. Captions may be numbered."""
    keys = [*map(key_of, headings)]
    forms = [*map(unnumbered, headings)] if role == "caption" else keys
    predicted = filter(is_prediction, headings) if role == "prediction" else ()
    chats = CHATS if role in ("caption", "prediction") else ()
    for name in map(key_of, (role, *predicted, *aliases.get(role, ()), *chats)):
        if own := [at for at, key in enumerate(keys) if name in (key, forms[at])]:
            return own
    return []


def time_pair(headings: Sequence[str]) -> dict[str, list[int]]:
    """Return the columns of the start and the end, under names such as `in` and `out`."""
    keys = [*map(key_of, headings)]
    for start, end in _TIME_PAIRS:
        if start in keys and end in keys:
            return {"start": [keys.index(start)], "end": [keys.index(end)]}
    return {}


def is_about_text(heading: str) -> bool:
    return not _ABOUT.isdisjoint(words_in(heading))


def is_truth(heading: str) -> bool:
    return any(map(_TRUTH.fullmatch, words_in(heading)))


def mentions_predicting(heading: str) -> bool:
    return any(map(_PREDICTED.fullmatch, words_in(heading)))


def is_prediction(heading: str) -> bool:
    """As `pred_caption` and `model output` are, but not `pred_score`."""
    words = words_in(heading)
    fitting = all(any(p.fullmatch(w) for p in (_PREDICTED, _TEXT, _OUTPUT, _FILLER)) for w in words)
    put_out = len(words) > 1 and any(map(_OUTPUT.fullmatch, words))
    return fitting and (put_out or mentions_predicting(heading))


def may_predict(name: str, headings: Sequence[str]) -> bool:
    """Tell whether the column that a user names for captions holds a file's predictions."""
    if any(map(is_prediction, headings)):
        return is_prediction(name)
    return not columns_of("caption", [name])


def rivals_caption(heading: str, caption: str) -> bool:
    """Tell whether it could as well hold the captions. Beside an answer, `text` may be a prompt."""
    if key_of(caption) == "text" and (_ANSWER.fullmatch(key_of(heading)) or heading in CHATS):
        return True
    named = _SAID.fullmatch(key_of(heading)) or any(map(_TEXT.fullmatch, words_in(heading)))
    return bool(named) and not (is_about_text(heading) or is_prediction(heading))


def rivals_prediction(heading: str, prediction: str, varied: bool) -> bool:
    """Tell whether it could as well hold the predictions. `varied` is whether its cells differ."""
    if is_prediction(prediction):
        return is_prediction(heading)
    # Beside a plain `caption`, any other sentences may be a system's, and that the truth.
    known = key_of(heading) in map(key_of, (*PREDICTION_ALIASES["video"], *_OF_OUR_OWN))
    other = known or is_truth(heading) or is_about_text(heading)
    return mentions_predicting(heading) or (varied and not other)


def time_unit(heading: str) -> str | None:
    """`seconds` or `other`, if it may hold a start and an end. `age range` may not."""
    words = words_in(heading)
    fitting = all(any(p.fullmatch(w) for p in (_TIME, _OF_A_TIME, _OTHER_UNIT)) for w in words)
    other = any(map(_OTHER_UNIT.fullmatch, words))
    if fitting and (words == ("start", "end") or any(map(_TIME.fullmatch, words))):
        return "other" if other else "seconds"
    return None


def half_of_a_span(heading: str) -> str | None:
    """`start` for `Src In`, and `end` for `time_to`."""
    halves = (
        half for word in words_in(heading) for half in _HALVES if _HALVES[half].fullmatch(word)
    )
    return next(halves, None)


def split_named(name: str) -> str | None:
    """The one split that a file's name mentions, as `cap_train`, `testlist01` and `val2017` do."""
    stems = (re.sub(r"(set|list|data)?\d*$", "", word) for word in words_in(name))
    found = {*map(SPLIT_NAMES.get, stems)} - {None}
    return found.pop() if len(found) == 1 else None


def split_of_path(path: str) -> str | None:
    """By the innermost folder that is named for one, as `val/` and `test_videos/` are."""
    folders = (
        re.sub(r"(videos?|clips?|images?|set|\d+)$", "", key_of(part))
        for part in path.split("/")[-2::-1]
    )
    return next(filter(None, map(SPLIT_NAMES.get, folders)), None)
