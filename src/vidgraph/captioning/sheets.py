"""Draws a picture for each caption: a few frames, each word's box, and the caption."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from vidgraph.captioning.formats import short_clock
from vidgraph.captioning.overlay import BACKGROUND, caption_band, colour_of, font, paint_boxes
from vidgraph.captioning.results import CaptionedSegment
from vidgraph.io.files import atomic
from vidgraph.video.index import VideoIndex
from vidgraph.video.pictures import read_pictures
from vidgraph.video.spans import Span

PANELS, PANEL_SIDE, GAP = 4, 400, 6
LABEL_SIZE, CAPTION_SIZE = 16, 26


def draw_sheets(
    video: Path, index: VideoIndex, segments: Sequence[CaptionedSegment], targets: Sequence[Path]
) -> None:
    """In one pass over the video. A sheet is written as soon as its last frame is reached."""
    scale = PANEL_SIDE / max(index.width, index.height)
    size = (max(1, round(index.width * scale)), max(1, round(index.height * scale)))
    times = [panel_times(segment) for segment in segments]
    uses: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for place, its_times in enumerate(times):
        for time, number in zip(its_times, index.on_screen(its_times).tolist(), strict=True):
            uses[number].append((place, time))
    panels: dict[int, list[Image.Image]] = defaultdict(list)
    for number, pixels in zip(sorted(uses), read_pictures(video, index, sorted(uses)), strict=True):
        for place, time in uses[number]:
            frame = Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS)
            panels[place].append(_panel(frame, segments[place], time, scale))
            if len(panels[place]) == len(times[place]):
                with atomic(targets[place]) as draft:
                    _sheet(panels.pop(place), segments[place]).save(draft, "PNG")


def panel_times(segment: CaptionedSegment) -> list[float]:
    """Each word's most attended frame, and others spread over the segment."""
    if not segment.objects:
        return Span(segment.start, segment.end).middles(PANELS).tolist()
    sampled = [time for time, _ in segment.objects[0].track]
    chosen = {named.time for named in segment.objects}
    while len(chosen) < min(PANELS, len(set(sampled))):
        chosen.add(max(sampled, key=lambda time: min(abs(time - other) for other in chosen)))
    return sorted(chosen)


def _panel(frame: Image.Image, segment: CaptionedSegment, time: float, scale: float) -> Image.Image:
    boxes = [
        (named.word, dict(named.track)[time], colour_of(segment, named.position))
        for named in segment.objects
    ]
    paint_boxes(frame, boxes, scale, LABEL_SIZE)
    panel = Image.new("RGB", (frame.width, frame.height + LABEL_SIZE + GAP), BACKGROUND)
    panel.paste(frame)
    below = (frame.width / 2, panel.height)
    ImageDraw.Draw(panel).text(below, short_clock(time), "#a9afbb", font(LABEL_SIZE - 2), "md")
    return panel


def _sheet(panels: list[Image.Image], segment: CaptionedSegment) -> Image.Image:
    rows = math.ceil(len(panels) / PANELS)
    columns = math.ceil(len(panels) / rows)
    across, down = panels[0].width + GAP, panels[0].height + GAP
    band = caption_band([segment], columns * across + GAP, CAPTION_SIZE)
    sheet = Image.new("RGB", (band.width, rows * down + band.height), BACKGROUND)
    for place, panel in enumerate(panels):
        sheet.paste(panel, (GAP + place % columns * across, GAP + place // columns * down))
    sheet.paste(band, (0, rows * down))
    return sheet
