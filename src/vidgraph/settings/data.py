"""Settings of the data and its sampling."""

from dataclasses import dataclass
from typing import Any, Literal

from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class DataSettings:
    kind: str = setting("table", "Your own table, or a known data set.")
    captions: str = setting("captions.csv", "The annotations: a file, or a folder of them.")
    videos: str = setting("videos", "The folder of videos. Its subfolders are searched too.")
    allow_subset: bool = setting(
        False, "Continue when some videos are missing. Every table then says so."
    )
    columns: dict[str, Any] = setting(
        dict, "Which column is which, as in `{video: videoid, caption: name}`. Empty: by name."
    )


@dataclass(frozen=True)
class ShapesSettings:
    train: int = setting(400, "Training clips.", 1)
    val: int = setting(60, "Validation clips.", 1)
    test: int = setting(60, "Test clips.", 1)
    seed: int = setting(0, "Seed of the scenes.", 0)


@dataclass(frozen=True)
class SamplingSettings:
    frames: int = setting(
        26,
        "Frames per clip, from the middles of equal parts. "
        "`auto`: 2, or 4 if `tokens.model` is not a SmolVLM2.",
        1,
        256,
    )
    rows_per_second: float | None = setting(
        None, "Time steps per second, for appearance and motion. Empty: one per frame.", 0.01, 30
    )
    max_rows: int = setting(480, "The most time steps per clip, with `rows_per_second`.", 1)
    short_side: int = setting(600, "Larger frames are scaled down to this short side.", 16)
    jpeg_quality: int = setting(92, "Quality of the stored frames.", 1, 100)


@dataclass(frozen=True)
class ReleaseSettings:
    kind: Literal["rmn", "gvd"] | None = setting(
        None, "Import released features instead of reading videos. `rmn` is also D-LSG's release."
    )
    folder: str = setting("release", "The unpacked release.")
    appearance_width: int = setting(
        1536, "`rmn`: how many columns of `feats` are appearance. The rest are motion.", 1
    )


@dataclass(frozen=True)
class MotionRun:
    """The frames around each time step that the motion network reads."""

    frames: int
    stride: int  # In 30ths of a second, so that it spans the same time at any frame rate.
    size: int  # The short side at which they are stored.
