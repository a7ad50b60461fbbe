"""A figure laid out in inches, from the top left down. It is cropped to what it holds."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from vidgraph.io.escaping import one_line
from vidgraph.io.files import atomic

log = logging.getLogger(__name__)

WIDTH, GAP = 10.0, 0.05
INK, MUTED, FAINT = "#1c2330", "#5b6577", "#e6e9ef"
# Told apart under the common kinds of colour blindness, and dark enough for white text.
COLOURS = ("#0072b2", "#c85200", "#00805d", "#b0508c", "#856a00", "#6a4fc9")
Piece = tuple[str, str | None]  # Text, and the colour that marks it.
Frames = dict[int, Axes]  # By sampled frame.
T = TypeVar("T")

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
    "savefig.dpi": 150,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.2,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


@dataclass
class Sheet:
    """The figure, or a column of it. Text and frames go at `top`, and move it down."""

    # One inch square, so that the figure's own coordinates are inches.
    figure: Figure = field(default_factory=lambda: Figure(figsize=(1, 1)))
    left: float = 0.0
    width: float = WIDTH
    top: float = 0.0

    def columns(self, items: Iterable[T], pitch: float, width: float) -> Iterator[tuple[T, Self]]:
        """A column for each item, two abreast. The sheet goes on below the longest."""
        start = self.top
        for place, item in enumerate(items):
            start = start if place % 2 else self.top
            yield item, (column := replace(self, left=place % 2 * pitch, width=width, top=start))
            self.top = max(self.top, column.top)

    def axes(self, indent: float, drop: float, width: float, height: float) -> Axes:
        return self.figure.add_axes((self.left + indent, -self.top - drop - height, width, height))

    def text(
        self, text: str | Sequence[Piece], size: float = 10, colour: str = INK, bold: bool = False
    ) -> None:
        font = FontProperties(size=size, weight="bold" if bold else "normal")
        lines = _wrapped([(text, None)] if isinstance(text, str) else text, font, self.width)
        pitch = 1.6 * size / 72
        for number, line in enumerate(lines):
            x, baseline = self.left, self.top + size / 72 + number * pitch
            for run, mark in line:
                shown = self.figure.text(x, -baseline, run, fontproperties=font, color=colour)
                if mark:
                    shown.set(color="white", bbox={"facecolor": mark, "linewidth": 0, "pad": 1.2})
                x += _inches(run, font)
        self.top += len(lines) * pitch

    def note(self, text: str) -> None:
        self.text(text, size=8.5, colour=MUTED)

    def frames(self, pictures: dict[int, Any], shown: list[int], size: Sequence[float]) -> Frames:
        """A row of frames whose coordinates run up to `size`. One without a picture is blank."""
        pitch = (self.width + GAP) / len(shown)
        height = min((pitch - GAP) * size[1] / size[0], 1.5)
        each = height * size[0] / size[1]
        row = {}
        for place, frame in enumerate(shown):
            row[frame] = axes = self.axes(place * (each + GAP), 0, each, height)
            if frame in pictures:
                axes.imshow(pictures[frame], extent=(0, size[0], size[1], 0), aspect="auto")
            axes.set(xlim=(0, size[0]), ylim=(size[1], 0), xticks=[], yticks=[], facecolor=FAINT)
            axes.spines[:].set_visible(False)
        self.top += height
        return row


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
                sheet.figure.savefig(draft, format=path.suffix[1:], metadata=metadata)
    if any("Glyph" in str(warning.message) for warning in caught):
        log.warning(
            "%s shows some letters as boxes, because no installed font has them. "
            "Install the Noto fonts, or read the captions in report.html.",
            paths[0].stem,
        )


def label_frame(axes: Axes, text: str) -> None:
    axes.set_xlabel(text, fontsize=7.5, labelpad=2)


def draw_weights(axes: Axes, weights: np.ndarray, rows: Sequence[str], colours: str) -> float:
    """Weights [row, frame], from white at zero to full colour at the weight that it returns."""
    # The largest weight, unless they are all near even: then they stay pale.
    top = min(1.0, max(float(weights.max()), 3 / weights.shape[1]))
    axes.imshow(weights, cmap=colours, vmin=0, vmax=top, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(rows)), rows, fontsize=8)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color=MUTED, linewidth=0.4)
    return top
