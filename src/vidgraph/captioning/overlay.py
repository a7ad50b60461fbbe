"""Paints boxes and captions. A word has the same colour in the caption as its box."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vidgraph.captioning.results import Box, CaptionedSegment, NamedObject
from vidgraph.corpus.text import sentence_of, words_of

BACKGROUND, PLAIN = "#16181d", "#ffffff"
# The light ones of Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#f0e442", "#56b4e9", "#e69f00", "#2fd3a3", "#e79cc6", "#ff7a45")


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def colour_of(segment: CaptionedSegment, position: int) -> str:
    positions = [named.position for named in segment.objects]
    return COLOURS[positions.index(position) % len(COLOURS)] if position in positions else PLAIN


def box_at(named: NamedObject, time: float) -> Box:
    """Glides between sampled boxes that overlap. Others may be two objects, so it jumps."""
    times = [sampled for sampled, _ in named.track]
    place = float(np.interp(time, times, range(len(times))))
    before, after = (np.array(named.track[int(f(place))][1]) for f in (np.floor, np.ceil))
    if (np.maximum(before[:2], after[:2]) < np.minimum(before[2:], after[2:])).all():
        return tuple((before + (after - before) * (place % 1)).tolist())
    return named.track[round(place)][1]


def paint_boxes(
    image: Image.Image, boxes: Sequence[tuple[str, Box, str]], scale: float, text_size: int
) -> None:
    """Each is (word, box, colour). `scale` is the image's size over the video's."""
    draw, line = ImageDraw.Draw(image), max(2, text_size // 6)
    scaled = [[side * scale for side in box] for _, box, _ in boxes]
    for (x1, y1, x2, y2), (_, _, colour) in zip(scaled, boxes, strict=True):
        draw.rectangle((x1 - 1, y1 - 1, x2 + 1, y2 + 1), outline=BACKGROUND, width=line + 2)
        draw.rectangle((x1, y1, x2, y2), outline=colour, width=line)
    labels: list[tuple[float, float, float, float]] = []
    for (x1, y1, _, _), (word, _, colour) in zip(scaled, boxes, strict=True):
        width, height = font(text_size).getlength(word) + text_size * 0.6, text_size * 1.35
        left, top = max(0, min(x1, image.width - width)), max(0, y1 - height)
        # Two words often share a box, and neither may hide the other.
        while any(
            left < right and other_left < left + width and abs(top - other_top) < height - 1
            for other_left, other_top, right, _ in labels
        ):
            top += height
        labels.append((left, top, left + width, top + height))
        draw.rectangle(labels[-1], fill=colour)
        draw.text((left + width / 2, top + height / 2), word, BACKGROUND, font(text_size), "mm")


def caption_band(segments: Sequence[CaptionedSegment], width: int, text_size: int) -> Image.Image:
    """The captions, wrapped and centred, on a strip as high as they need."""
    face, pitch = font(text_size), round(text_size * 1.4)
    lines: list[list[tuple[str, str]]] = []
    for segment in segments:
        lines.append([])
        for position, piece in enumerate(_pieces(segment.caption)):
            so_far = "".join(earlier for earlier, _ in lines[-1])
            if so_far and face.getlength(so_far + piece) > width - 2 * text_size:
                lines.append([])
            lines[-1].append((piece if lines[-1] else piece.lstrip(), colour_of(segment, position)))
    band = Image.new("RGB", (width, max(len(lines), 1) * pitch + text_size), BACKGROUND)
    draw = ImageDraw.Draw(band)
    for row, line in enumerate(lines):
        x = (width - face.getlength("".join(piece for piece, _ in line))) / 2
        for piece, colour in line:
            draw.text((x, text_size / 2 + (row + 0.5) * pitch), piece, colour, face, "lm")
            x += face.getlength(piece)
    return band


def _pieces(caption: str) -> list[str]:
    """The model's words, each with the space before it, if any: `'s` has none."""
    words = words_of(caption)
    beginnings = [sentence_of(words[:count]) for count in range(len(words) + 1)]
    return [longer.removeprefix(shorter) for shorter, longer in pairwise(beginnings)]
