"""The record of what was said of a segment, and the file that holds a split's records."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Clip
from vidgraph.io.files import Format, digest
from vidgraph.settings.fields import convert

PREDICTIONS_FORMAT = Format("predictions", 1)
EXAMPLE_CLIPS = 48
Box = tuple[float, ...]  # x1, y1, x2, y2


@dataclass(frozen=True)
class GroundedWord:
    """A word of a caption, with its box in each sampled frame."""

    index: int  # Into the caption's words, or into the tokens of a true sentence.
    name: str  # Its class.
    boxes: list[list[float]]  # [frame, 4], in the units of `Prediction.size`. Zeros where absent.
    frame_attention: list[float]  # [frame]
    word: str = ""  # As the caption spells it.
    times: list[float] = field(default_factory=list)  # [frame]
    # Only an open-vocabulary detector gives these.
    phrase: str | None = None
    score: float | None = None

    @property
    def time(self) -> float:
        """The time of the frame with the most attention."""
        return self.times[self._best_frame]

    @property
    def box(self) -> Box:
        """The box in the frame with the most attention."""
        return tuple(self.boxes[self._best_frame])

    @property
    def track(self) -> tuple[tuple[float, Box], ...]:
        """The (time, box) pairs of the frames that show the object."""
        pairs = zip(self.times, self.boxes, strict=True)
        return tuple({time: tuple(box) for time, box in pairs if any(box)}.items())

    @property
    def absent(self) -> list[float]:
        """The times of the other sampled frames."""
        return sorted(set(self.times) - dict(self.track).keys())

    @property
    def _best_frame(self) -> int:
        return self.frame_attention.index(max(self.frame_attention))


@dataclass(frozen=True)
class Prediction:
    """A segment's caption, and the boxes of its words. Times are seconds into the video."""

    caption: str
    # Width and height of the frame: in the corpus's coordinates, or else as displayed.
    size: list[float] = field(default_factory=list)
    times: list[float] = field(default_factory=list)  # Of the sampled frames.
    objects: list[GroundedWord] | None = None  # None if the model does not ground.
    # For each of the clip's own captions, its annotated words.
    true_sentences: list[list[GroundedWord]] | None = None
    # Example clips only: `Description.insights`, as lists.
    insights: dict[str, Any] = field(default_factory=dict)
    video: str = ""
    start: float = 0.0
    end: float = 0.0
    unsupported: tuple[str, ...] | None = None  # Phrases without a box. None if none was sought.
    # What the scan measured. `camera` is None if there was no scan, as before version 0.3.
    flags: tuple[str, ...] = ()
    camera: str | None = None
    match: float | None = None  # How well the caption fits the frames, if that was checked.


Predictions = dict[str, Prediction]  # By clip.


def labelled(segments: Iterable[Prediction], video: Path | str) -> list[Prediction]:
    """Name the video in its segments. Cached ones lack the name, since copies share them."""
    return [replace(segment, video=str(video)) for segment in segments]


def example_clips(clips: list[Clip]) -> list[Clip]:
    """Return the sample that figures and the report show: by hash, so not cherry-picked."""
    return sorted(clips, key=lambda clip: digest(clip.id))[:EXAMPLE_CLIPS]


def save_predictions(path: Path, predictions: Predictions) -> None:
    """Write what scoring needs. The rest follows from the corpus and the caption."""

    def words(grounded: list[GroundedWord]) -> list[dict[str, Any]]:
        names = ("index", "name", "boxes", "frame_attention")
        return [{name: getattr(word, name) for name in names} for word in grounded]

    clips: dict[str, dict[str, Any]] = {
        clip: {
            "caption": one.caption,
            "size": one.size,
            "times": one.times,
            "objects": one.objects and words(one.objects),
            "true_sentences": one.true_sentences and [*map(words, one.true_sentences)],
            "insights": one.insights,
        }
        for clip, one in predictions.items()
    }
    PREDICTIONS_FORMAT.write(path, {"clips": clips})


def load_predictions(path: Path) -> Predictions:
    return convert(Predictions, PREDICTIONS_FORMAT.read(path)["clips"], str(path))
