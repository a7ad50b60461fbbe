"""Draws frames, boxes and weights on a sheet."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from vidgraph.report.sheet import FAINT, MUTED, Sheet

GAP = 0.05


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
