"""Cuts a video into the moments that a search can find, and decodes their frames."""

import math
from collections.abc import Container, Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidgraph.settings.data import SamplingSettings
from vidgraph.video.index import Span
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video
from vidgraph.video.scan import scan_video
from vidgraph.video.scan.choice import frame_times
from vidgraph.video.scan.flags import is_blank, is_frozen
from vidgraph.video.scan.record import Scan
from vidgraph.video.scan.segments import shots, split_at_pauses
from vidgraph.video.worker import DecoderProcess

_LONGEST_SECONDS = 8.0
_SECONDS_A_FRAME = 3.0
_SAMPLING = SamplingSettings(short_side=256, jpeg_quality=95)


class DecodedMoment(NamedTuple):
    number: int
    total: int  # The number of moments in its video.
    span: Span
    clip: SampledClip | None  # None if it needs no decoding.


def moments_of(scan: Scan) -> list[Span]:
    """Return the shots, with long ones split where their action pauses."""
    return [part for shot in shots(scan) for part in split_at_pauses(scan, shot, _LONGEST_SECONDS)]


def decode_moments(
    decoder: DecoderProcess, video: Path, scan: Scan | None, known: Container[Span]
) -> Generator[DecodedMoment, None, None]:
    """Yield the video's moments in order. Those that are `known` get no frames."""
    index = decoder.call(index_video, video)
    scan = scan or decoder.call(scan_video, video, index)
    spans = moments_of(scan)
    needed = [span for span in spans if span not in known]
    times = [_frame_times(scan, span) for span in needed]
    clips = decoder.stream(sample_video, video, index, needed, _SAMPLING, None, times)
    for number, span in enumerate(spans):  # Clips come in the order in which they end.
        clip = None if span in known else SampledClip(next(clips)[1])
        yield DecodedMoment(number, len(spans), span, clip)
    next(clips, None)  # A decoding process whose job is left unfinished has to start again.


def _frame_times(scan: Scan, span: Span) -> np.ndarray:
    frames = (span.end - span.start) / _SECONDS_A_FRAME
    if frames < 0.5 or is_blank(scan, span) or is_frozen(scan, span):
        return frame_times(scan, span, 1)
    return frame_times(scan, span, max(math.ceil(frames), 2))
