"""A figure laid out in inches, from the top left down. It is cropped to what it holds."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path

from vidgraph.io.escaping import one_line
from vidgraph.io.files import atomic

log = logging.getLogger(__name__)

WIDTH, GAP = 10.0, 0.05
INK, MUTED, FAINT = "#1c2330", "#5b6577", "#e6e9ef"
# Told apart under the common kinds of colour blindness, and dark enough for white text.
COLOURS = ("#0072b2", "#c85200", "#00805d", "#b0508c", "#856a00", "#6a4fc9")
Piece = tuple[str, str | None]  # Text, and the colour that marks it.

_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS")
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # A caption may hold dollar signs.
    "text.color": INK,
    "text.hinting": "no_hinting",  # So that text is as wide as it was measured to be.
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


class Sheet:
    def __init__(self) -> None:
        # One inch square, so that the figure's own coordinates are inches.
        self.figure = Figure(figsize=(1, 1))

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        return self.figure.add_axes((left, -top - height, width, height))

    def text(
        self,
        text: str | Sequence[Piece],
        top: float,
        left: float = 0.0,
        width: float = WIDTH,
        size: float = 10,
        colour: str = INK,
        bold: bool = False,
    ) -> float:
        """Writes wrapped text, and returns where it ends."""
        font = FontProperties(size=size, weight="bold" if bold else "normal")
        lines = _wrapped([(text, None)] if isinstance(text, str) else text, font, width)
        pitch = 1.6 * size / 72
        for number, line in enumerate(lines):
            x, baseline = left, top + size / 72 + number * pitch
            for run, mark in line:
                shown = self.figure.text(x, -baseline, run, fontproperties=font, color=colour)
                if mark:
                    shown.set(color="white", bbox={"facecolor": mark, "linewidth": 0, "pad": 1.2})
                x += _inches(run, font)
        return top + len(lines) * pitch

    def title(self, text: str) -> float:
        return self.text(text, 0, size=13, bold=True) + 0.1

    def note(self, text: str, top: float, left: float = 0.0, width: float = WIDTH) -> float:
        return self.text(text, top, left, width, size=8.5, colour=MUTED)


def _inches(text: str, font: FontProperties) -> float:
    """Measured between two bars, since spaces at the ends have no ink."""
    whole, bars = (
        text_to_path.get_text_width_height_descent(measured, font, ismath=False)[0]
        for measured in (f"|{text}|", "||")
    )
    return (whole - bars) / 72


def _wrapped(pieces: Sequence[Piece], font: FontProperties, width: float) -> list[list[Piece]]:
    """A line's unmarked words stay one run, which keeps right-to-left scripts in their order."""
    lines: list[list[Piece]] = [[]]
    used = 0.0
    for piece, mark in pieces:
        # A script without spaces breaks after so many letters.
        for gap, letters in re.findall(r"(?=.)(\s*)(\S{0,24})", piece, re.DOTALL):
            word = " " * len(gap[:2]) + one_line(letters)
            length = _inches(word, font)
            if lines[-1] and used + length > width:
                lines.append([])
                used, word = 0.0, word.lstrip()
            if lines[-1] and lines[-1][-1][1] == mark:
                word = lines[-1].pop()[0] + word
            lines[-1].append((word, mark))
            used += length
    return lines


@contextmanager
def drawing(paths: Sequence[Path]) -> Iterator[Sheet]:
    """Yields a sheet, and saves it in the format of each path's suffix."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    installed = set(fontManager.get_font_names())
    fonts = ["DejaVu Sans", *(font for font in _FALLBACK_FONTS if font in installed)]
    with (
        matplotlib.rc_context(_STYLE | {"font.family": fonts}),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph .* missing")
        sheet = Sheet()
        yield sheet
        for path in paths:
            # Without a date, the same results give the same bytes.
            metadata = {"CreationDate": None} if path.suffix == ".pdf" else None
            with atomic(path) as draft:
                sheet.figure.savefig(
                    draft,
                    format=path.suffix[1:],
                    dpi=150,
                    bbox_inches="tight",
                    pad_inches=0.2,
                    metadata=metadata,
                )
    if any("Glyph" in str(warning.message) for warning in caught):
        log.warning(
            "%s shows some letters as boxes, because no installed font has them. "
            "Install the Noto fonts, or read the captions in report.html.",
            paths[0].stem,
        )


def frame_strip(
    sheet: Sheet,
    pictures: Sequence[np.ndarray | None],
    size: Sequence[float],
    top: float,
    left: float,
    width: float,
) -> tuple[list[Axes], float]:
    """A row of frames whose coordinates run up to `size`, and where the row ends."""
    pitch = (width + GAP) / len(pictures)
    height = min((pitch - GAP) * size[1] / size[0], 1.5)
    each = height * size[0] / size[1]
    frames = []
    for place, picture in enumerate(pictures):
        axes = sheet.axes(left + place * (each + GAP), top, each, height)
        if picture is not None:
            axes.imshow(picture, extent=(0, size[0], size[1], 0), aspect="auto")
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0), xticks=[], yticks=[], facecolor=FAINT)
        axes.spines[:].set_visible(False)
        frames.append(axes)
    return frames, top + height


def label_frame(axes: Axes, text: str) -> None:
    axes.set_xlabel(text, fontsize=7.5, labelpad=2)


def draw_box(axes: Axes, box: Sequence[float], colour: str, strong: bool = True) -> None:
    x1, y1, x2, y2 = box
    outline = Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, edgecolor=colour)
    outline.set(linewidth=2.4 if strong else 1.1, linestyle="-" if strong else "--")
    outline.set_path_effects([withStroke(linewidth=3.8 if strong else 2, foreground="white")])
    axes.add_patch(outline)


def full_colour(weights: np.ndarray) -> float:
    """The largest weight, unless they are all near even: then they stay pale."""
    return min(1.0, max(float(weights.max()), 3 / weights.shape[1]))


def draw_weights(axes: Axes, weights: np.ndarray, rows: Sequence[str], colours: str) -> None:
    """Weights [row, frame], from white at zero to full colour at `full_colour`."""
    top = full_colour(weights)
    axes.imshow(weights, cmap=colours, vmin=0, vmax=top, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(rows)), rows, fontsize=8)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color=MUTED, linewidth=0.4)
