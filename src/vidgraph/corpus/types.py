"""The one shape that every reader gives. Nothing after it knows which data set it has."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from vidgraph.io.files import Format
from vidgraph.settings.fields import convert

# Version 2 lacks `copies` and `sources`; 1 also `reading` and `aliases`.
CORPUS_FORMAT = Format("corpus", 3)
SPLITS = ("train", "val", "test")
NO_SPLIT = ""


@dataclass(frozen=True)
class Box:
    """An annotated box, on sampled frame `frame` or else at `time` seconds into the video."""

    xyxy: tuple[float, ...]
    classes: tuple[str, ...]  # One for each of `words`; just one if the box serves no word.
    words: tuple[int, ...] = ()  # Indices into the caption's tokens.
    frame: int | None = None
    time: float | None = None
    attributes: tuple[str, ...] = ()  # Such as a colour. A trained detector learns them too.


@dataclass(frozen=True)
class Caption:
    text: str  # As typed.
    tokens: tuple[str, ...] = ()  # What boxes index, where there are any. A token may be empty.
    boxes: tuple[Box, ...] = ()
    withheld: tuple[tuple[int, str], ...] = ()  # (token, class) of words whose box is withheld.

    def box_uses(self) -> list[tuple[int, str]]:
        """(token, class) for each word that each box serves."""
        return [use for box in self.boxes for use in zip(box.words, box.classes, strict=False)]


@dataclass(frozen=True)
class Clip:
    id: str
    video: str  # As typed; a key of `Corpus.files`.
    split: str
    captions: tuple[Caption, ...]
    start: float | None = None
    end: float | None = None
    segment: int | None = None  # Its number within the video, where the data set gives one.
    objects: tuple[Box, ...] = ()  # Every object, named in a caption or not; trains a detector.
    action: str | None = None  # Trains a motion network.


@dataclass(frozen=True)
class Corpus:
    clips: tuple[Clip, ...]
    source: str  # Which annotations were read, in words.
    classes: tuple[str, ...] = ()
    # Boxes are in pixels of a frame resized to this width, or else of the video as displayed.
    box_width: int | None = None
    box_frames: int | None = None  # The number of sampled frames that `Box.frame` counts in.
    withheld_splits: tuple[str, ...] = ()
    # For the dense protocol: split -> one {video: {duration, timestamps, sentences}} for each file.
    dense_references: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    durations: dict[str, float] = field(default_factory=dict)  # Video -> seconds, as annotated.
    generated: bool = False
    files: dict[str, str] = field(default_factory=dict)  # Video -> path, once located.
    absent: int = 0  # Clips dropped because the videos are an allowed subset.
    left_out: dict[str, str] = field(default_factory=dict)  # Clip id -> why it was skipped.
    reading: tuple[str, ...] = ()  # How each file was read, and where the split came from.
    aliases: dict[str, str] = field(default_factory=dict)  # An id in predictions -> its video.
    copies: dict[str, str] = field(default_factory=dict)  # Video -> a content hash that it shares.
    sources: dict[str, str] = field(default_factory=dict)  # Video -> the one that it was cut from.

    def split(self, name: str) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == name]

    def distinct_videos(self, split: str) -> int:
        """Counts the videos of a split, and copies of one file once."""
        return len({self.copies.get(clip.video, clip.video) for clip in self.split(split)})

    @property
    def leaks(self) -> dict[str, str]:
        """Maps each held-out video that is a copy of one in an earlier split to that one."""
        originals: dict[str, Clip] = {}
        leaks = {}
        for clip in (c for split in SPLITS for c in self.split(split) if c.video in self.copies):
            original = originals.setdefault(self.copies[clip.video], clip)
            if original.split != clip.split:
                leaks[clip.video] = original.video
        return leaks

    @property
    def has_split(self) -> bool:
        return any(clip.split != NO_SPLIT for clip in self.clips)

    @property
    def has_boxes(self) -> bool:
        return any(caption.boxes for clip in self.clips for caption in clip.captions)

    def save(self, path: Path) -> None:
        CORPUS_FORMAT.write(path, TypeAdapter(Any).dump_python(self))

    @classmethod
    def load(cls, path: Path) -> "Corpus":
        return convert(cls, CORPUS_FORMAT.read(path), str(path))
