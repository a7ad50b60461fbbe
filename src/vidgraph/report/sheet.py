"""A figure laid out in inches, from the top left down. It is cropped to what it holds."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from vidgraph.files import atomic
from vidgraph.report.escaping import one_line

log = logging.getLogger(__name__)

WIDTH = 10.0
INK, MUTED, FAINT = "#1c2330", "#5b6577", "#e6e9ef"
# Told apart under the common kinds of colour blindness, and dark enough for white text.
COLOURS = ("#0072b2", "#c85200", "#00805d", "#b0508c", "#856a00", "#6a4fc9")
Piece = tuple[str, str | None]  # Text, and the colour that marks it.

_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS")
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # A caption may hold dollar signs.
    "text.color": INK,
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
        pieces = [(one_line(text), None)] if isinstance(text, str) else text
        font = FontProperties(size=size, weight="bold" if bold else "normal")
        line = 1.6 * size / 72
        x, baseline = 0.0, top + size / 72
        for piece, mark in pieces:
            for word in re.findall(r"\s+|\S{1,24}", piece):
                if word.isspace():
                    x += 0.38 * size / 72 if x else 0
                    continue
                word = one_line(word)
                length = text_to_path.get_text_width_height_descent(word, font, False)[0] / 72
                if x and x + length > width:
                    x, baseline = 0.0, baseline + line
                self.figure.text(
                    left + x,
                    -baseline,
                    word,
                    fontproperties=font,
                    color="white" if mark else colour,
                    bbox={"facecolor": mark, "edgecolor": "none", "pad": 1.5} if mark else None,
                )
                x += length
        return baseline + line - size / 72

    def title(self, text: str) -> float:
        return self.text(text, 0, size=13, bold=True) + 0.1

    def note(self, text: str, top: float, left: float = 0.0, width: float = WIDTH) -> float:
        return self.text(text, top, left, width, size=8.5, colour=MUTED)


@contextmanager
def drawing(name: str, folder: Path) -> Iterator[Sheet]:
    """Yields a sheet, and saves it as `name`.png and `name`.pdf."""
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
        # Without a date, the same results give the same bytes.
        for extension, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            with atomic(folder / f"{name}.{extension}") as draft:
                sheet.figure.savefig(
                    draft,
                    format=extension,
                    dpi=150,
                    bbox_inches="tight",
                    pad_inches=0.2,
                    metadata=metadata,
                )
    if any("Glyph" in str(warning.message) for warning in caught):
        log.warning(
            "%s shows some letters as boxes, because no installed font has them. "
            "Install the Noto fonts, or read the captions in report.html.",
            name,
        )
