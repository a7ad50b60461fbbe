"""Draws a copy of a video, with the captions below the picture and each word's box on it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
from PIL import Image

from vidgraph.captioning.overlay import BACKGROUND, box_at, caption_band, colour_of, paint_boxes
from vidgraph.captioning.results import CaptionedSegment
from vidgraph.io.files import atomic
from vidgraph.video.container import decoding_threads
from vidgraph.video.index import VideoIndex
from vidgraph.video.pictures import read_in_order

SMALLEST_SIDE, LARGEST_SIDE = 640, 1280  # Of the longer side: large enough to write on.
_TICK = Fraction(1, 90_000)
_BT601 = 6  # FFmpeg's number for the colours to which PyAV converts. Untagged, players guess.


def draw_film(
    video: Path, index: VideoIndex, segments: Sequence[CaptionedSegment], target: Path
) -> None:
    """H.264 in MP4, without sound. Every frame keeps its time."""
    rate = Fraction(len(index.times) / index.duration).limit_denominator(1001)
    with (
        atomic(target) as draft,
        av.open(str(draft.absolute()), "w", "mp4", {"movflags": "faststart"}) as output,
    ):
        stream = output.add_stream("libx264", rate, {"preset": "veryfast", "crf": "21"})
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.thread_count = "yuv420p", decoding_threads()
        encoder.time_base, encoder.colorspace = _TICK, _BT601
        for number, (time, image) in enumerate(_painted(video, index, segments)):
            if not number:
                encoder.width, encoder.height = image.size
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            output.mux(stream.encode(frame))
        output.mux(stream.encode())


def _painted(
    video: Path, index: VideoIndex, segments: Sequence[CaptionedSegment]
) -> Iterator[tuple[float, Image.Image]]:
    longer = max(index.width, index.height)
    scale = min(max(longer, SMALLEST_SIDE), LARGEST_SIDE) / longer
    width, height = (_even(side * scale) for side in (index.width, index.height))
    text_size = round(longer * scale / 36)

    def current(time: float) -> tuple[int, ...]:
        return tuple(place for place, s in enumerate(segments) if s.start <= time < s.end)

    @lru_cache(maxsize=1)
    def band(places: tuple[int, ...]) -> Image.Image:
        return caption_band([segments[place] for place in places], width, text_size)

    # Captions are only ever added at a start, so the band is at its highest at one of them.
    full_height = _even(height + max(band(current(s.start)).height for s in segments))
    pictures = read_in_order(video, index, range(len(index.times)))
    for time, pixels in zip(index.times.tolist(), pictures, strict=True):
        picture = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
        places = current(time)
        boxes = [
            (named.word, box_at(named, time), colour_of(segments[place], named.position))
            for place in places
            for named in segments[place].objects
        ]
        paint_boxes(picture, boxes, scale, text_size)
        canvas = Image.new("RGB", (width, full_height), BACKGROUND)
        canvas.paste(picture)
        canvas.paste(band(places), (0, height))
        yield time, canvas


def _even(side: float) -> int:
    return max(2, 2 * round(side / 2))
