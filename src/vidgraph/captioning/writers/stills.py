"""The review page's pictures: thumbnails, and a strip of frames where a browser may not play."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vidgraph.predictions import Prediction
from vidgraph.video.container import open_video
from vidgraph.video.index import Span
from vidgraph.video.picture_files import is_pictures
from vidgraph.video.pictures import read_pictures
from vidgraph.video.probe import format_of, index_video
from vidgraph.video.sampled import webp_address

STILLS_VERSION = 2  # Bump it when the same segments get other pictures.
_STILL = (320, 50)  # The long side and the quality. About 6 kB.
_STRIP = (256, 35)  # About 3 kB.
_STRIP_FRAMES, _STRIP_RATE = 10, 3  # At most so many, and so many a second.
Frames = list[tuple[float, str]]  # (time, data address) pairs.


@dataclass(frozen=True)
class Stills:
    """A video's pictures."""

    size: list[int]
    duration: float
    segments: list[Frames]  # For each segment. The first is its thumbnail.
    strips: list[Frames] = field(default_factory=list)  # Likewise, unless all browsers play it.
    plays: bool = True  # Whether some browser may.


def still_times(segment: Prediction) -> list[float]:
    """Choose few frames that between them show every object. The first is the thumbnail."""
    middle, chosen = (segment.start + segment.end) / 2, []
    unshown = [{time for time, _ in named.track} for named in segment.objects or ()]
    while unshown:
        shown = Counter(time for times in unshown for time in sorted(times))
        chosen.append(max(shown, key=lambda time: (shown[time], -abs(time - middle))))
        unshown = [times for times in unshown if chosen[-1] not in times]
    return chosen or [middle]


def stills_of(video: Path, segments: Sequence[Prediction]) -> Stills:
    """Decode the segments' pictures. This is a job for a `DecoderProcess`."""
    index, (in_some, in_all) = index_video(video), _plays(video)
    wanted = [(_STILL, still_times(segment)) for segment in segments]
    if not in_all and len(index.times) > 1:
        wanted += [(_STRIP, _strip_times(segment)) for segment in segments]
    numbers = [index.on_screen(times).tolist() for _, times in wanted]
    kinds: dict[int, dict[tuple[int, int], str]] = {n: {} for own in numbers for n in own}
    for (kind, _), own in zip(wanted, numbers, strict=True):
        for number in own:
            kinds[number][kind] = ""
    distinct = sorted(kinds)
    for number, pixels in zip(distinct, read_pictures(video, index, distinct), strict=True):
        kinds[number] = {kind: webp_address(pixels, *kind) for kind in kinds[number]}
    frames = [
        [(time, kinds[number][kind]) for time, number in zip(times, own, strict=True)]
        for (kind, times), own in zip(wanted, numbers, strict=True)
    ]
    stills, strips = frames[: len(segments)], frames[len(segments) :]
    return Stills([index.width, index.height], index.duration, stills, strips, in_some)


def _strip_times(segment: Prediction) -> list[float]:
    count = min(max(round((segment.end - segment.start) * _STRIP_RATE), 2), _STRIP_FRAMES)
    return Span(segment.start, segment.end).middles(count).round(3).tolist()


def _plays(video: Path) -> tuple[bool, bool]:
    """Return whether some browsers may play it, and whether all do."""
    if is_pictures(video):
        return False, False
    with open_video(video) as (container, stream):
        form, codec = format_of(container), stream.codec_context
        usual = (form, codec.name) == ("mov", "h264") or (
            video.suffix.lower() == ".webm" and codec.name in ("vp8", "vp9")
        )
        return form in ("mov", "matroska"), usual and codec.pix_fmt in ("yuv420p", "yuvj420p")
