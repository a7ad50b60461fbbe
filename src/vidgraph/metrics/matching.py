"""Finds the clip that each prediction is about, and names those that have no partner."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from vidgraph.corpus.annotations import stop_on
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError, closest
from vidgraph.metrics.prediction_files import Candidate
from vidgraph.tables.chosen import quoted
from vidgraph.tables.names import NameMatcher, clip_stem

_SAME_TIME = 0.1  # Seconds. Files round their times in different ways.

log = logging.getLogger(__name__)


def warn_of(fault: str, names: Sequence[str]) -> None:
    if names:
        log.warning("%s (%d): %s.", fault, len(names), quoted(names))


def nothing_matches(place: object, name: str, known: Sequence[str]) -> VidgraphError:
    return VidgraphError(
        f'{place}: no prediction has a reference. The first is for "{name}"{closest(name, known)}, '
        f"and the references are for {quoted(known[:3])} and the like.\n"
        "Check that both files name the same clips, in the same way."
    )


class ClipFinder:
    """Finds a prediction's clip by its id, or by its video's name and its times."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._by_id = {clip.id: clip for clip in clips}
        self._by_name: dict[str, list[Clip]] = defaultdict(list)
        for clip in clips:
            for name in dict.fromkeys((clip.id, clip.video)):
                self._by_name[name].append(clip)
        self._names = NameMatcher(self._by_name)

    def of_video(self, caption: Candidate, timed: bool = False) -> list[Clip]:
        """Returns the clips under its name. Any extension will do, as videos get converted.

        With `timed`, only those with its times count.
        """
        names = self._names.matches(caption.name) or self._names.matches(clip_stem(caption.name))
        clips = {clip.id: clip for name in names for clip in self._by_name[name]}
        clips = {k: c for k, c in clips.items() if not timed or _gap(c, caption) <= _SAME_TIME}
        if len(videos := sorted({clip.video for clip in clips.values()})) > 1:
            raise VidgraphError(
                f'{caption.place}: "{caption.name}" could be {quoted(videos)}. Use one of those.'
            )
        return list(clips.values())

    def clip(self, caption: Candidate) -> Clip | None:
        if caption.name in self._by_id and caption.start is None and caption.end is None:
            return self._by_id[caption.name]
        timed = caption.start is not None or caption.end is not None
        clips = self.of_video(caption, timed)
        if timed:
            # A segment with these very times comes before a whole video, which has none.
            return min(clips, key=lambda c: (c.end is None, _gap(c, caption)), default=None)
        if len(clips) > 1:
            raise VidgraphError(
                f'{caption.place}: "{caption.name}" could be {quoted([c.id for c in clips])}. '
                "Use one of those names, or add `start` and `end`."
            )
        return clips[0] if clips else None


def _gap(clip: Clip, caption: Candidate) -> float:
    if clip.start is None and clip.end is None:
        return 0.0
    ends = 0.0 if clip.end is None or caption.end is None else abs(clip.end - caption.end)
    return max(abs((clip.start or 0.0) - (caption.start or 0.0)), ends)


def match(captions: Sequence[Candidate], clips: Sequence[Clip]) -> dict[str, Candidate]:
    """By clip id. Two predictions for one clip stop it; one for no clip is named and left out."""
    finder = ClipFinder(clips)
    matched: dict[str, Candidate] = {}
    extra, repeats = [], []
    for caption in captions:
        if (clip := finder.clip(caption)) is None:
            times = "" if caption.end is None else f" ({caption.start or 0:g} to {caption.end:g} s)"
            extra.append(caption.name + times)
        elif (first := matched.setdefault(clip.id, caption)) is not caption:
            repeats.append(
                f'{caption.place}: a second caption for "{caption.name}", after {first.place}. '
                "Keep one caption for each clip."
            )
    stop_on(repeats)
    if not matched:
        raise nothing_matches(captions[0].place, extra[0], [clip.id for clip in clips])
    warn_of("Not scored, having no reference", extra)
    return matched


def splits_in_use(corpus: Corpus, predicted: Collection[str]) -> list[Clip]:
    """The clips of the splits that have any prediction."""
    splits = {clip.split for clip in corpus.clips if clip.id in predicted}
    if len(splits) > 1:
        counts = Counter(clip.split or "(none)" for clip in corpus.clips if clip.id in predicted)
        log.warning(
            "The scores pool the splits %s. For one alone, add --split.",
            " and ".join(f"{split} ({count:,})" for split, count in counts.items()),
        )
    if others := [clip for clip in corpus.clips if clip.split not in splits]:
        log.info(
            "Nothing is predicted for the split %s, so its clips are not scored (%d): %s.",
            " or ".join(sorted({clip.split or "(none)" for clip in others})),
            len(others),
            quoted([clip.id for clip in others]),
        )
    return [clip for clip in corpus.clips if clip.split in splits]
