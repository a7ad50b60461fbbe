"""What a scan found, and the file that keeps it. Times are seconds into the video."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from vidgraph.io.files import Format, atomic
from vidgraph.video.index import TIME_TOLERANCE, Span

SCAN_FORMAT = Format("scan", 1)
SCAN_VERSION = 1  # Bump it when the same video gives other measurements.
THUMBNAIL = 16
_ROUNDING = 6e-4  # Stored times, and the tables that users make of them, are in milliseconds.
_ARRAYS = ("steps", "cuts", "dissolves", "flashes")
# A step is a frame, about 8 to a second, that is measured against the step before it.
STEP = np.dtype(
    [
        ("time", "<f8"),
        ("colour", "u1", 3),  # The mean red, green and blue.
        ("blank", "?"),
        ("changed", "?"),  # The picture differs from that of the last changed step.
        # The camera's pan to the right and tilt down, in long sides of the picture, and the
        # logarithm of its zoom. NaN where the picture can't be tracked.
        ("camera", "<f4", 3),
        ("action", "<f4"),  # The mean change in grey levels that the camera doesn't explain.
        ("thumbnail", "u1", (THUMBNAIL, THUMBNAIL)),  # The mean grey frame until the next step.
    ]
)


@dataclass(frozen=True, eq=False)
class Scan:
    steps: np.ndarray  # [step] of STEP. Every shot starts with one.
    cuts: np.ndarray  # [cut], the first frame of each new shot.
    dissolves: np.ndarray  # [dissolve, 2], start and end. A fade is a dissolve with a blank end.
    flashes: np.ndarray  # [flash, 2], start and end.
    end: float

    @cached_property
    def around_dissolves(self) -> np.ndarray:
        """The dissolves, widened by their faint first and last frames."""
        return self.dissolves + (0.15 * np.diff(self.dissolves) + 0.1) * [-1, 1]

    def during(self, span: Span) -> np.ndarray:
        """Return the steps that start in the span, or else the one that covers it."""
        edges = np.array([span.start, span.end]) - _ROUNDING
        first, last = self.steps["time"].searchsorted(edges)
        return self.steps[first:last] if last > first else self.steps[max(first - 1, 0) :][:1]

    def settled(self, span: Span) -> np.ndarray:
        """Return the span's steps, less those of dissolves into and out of it."""
        steps = self.during(span)
        starts, ends = self.around_dissolves.T
        crossing = self.around_dissolves[(starts <= span.start) | (ends >= span.end)]
        kept = steps[~within(crossing, steps["time"])]
        return kept if len(kept) else steps

    def save(self, path: Path) -> None:
        fields = {name: getattr(self, name) for name in (*_ARRAYS, "end")}
        with atomic(path) as draft, draft.open("wb") as stream:
            np.savez_compressed(stream, **SCAN_FORMAT.header, **fields)

    @classmethod
    def load(cls, path: Path) -> "Scan":
        with np.load(path) as stored:
            SCAN_FORMAT.check(path, {name: stored[name].item() for name in SCAN_FORMAT.header})
            return cls(**{name: stored[name] for name in _ARRAYS}, end=float(stored["end"]))


def within(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return whether each time is in one of the [span, 2] spans, which may overlap."""
    started, ended = (np.sort(edges).searchsorted(times + TIME_TOLERANCE) for edges in spans.T)
    return started > ended
