"""The edges of one region of HAST's graph, before and after refinement."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch
from matplotlib.patheffects import withStroke

from vidgraph.report.frame_drawing import draw_box, frame_strip, label_frame
from vidgraph.report.region_graph import GRAPH_TITLES, RegionGraph
from vidgraph.report.sheet import COLOURS, INK, WIDTH, Sheet

_LABELLED_EDGES = 6
_LABEL_INCHES = (0.36, 0.13)
_HALF = WIDTH / 2 - 0.15


def draw_graphs(
    sheet: Sheet,
    variant: str,
    graph: RegionGraph,
    focus: tuple[int, int],
    pictures: dict[int, np.ndarray],
    size: Sequence[float],
    top: float,
) -> float:
    """`focus` is a frame and a region in it. Returns where the drawing ends."""
    frame, region = focus
    around = [f for f in (frame - 1, frame, frame + 1) if 0 <= f < len(graph.boxes)]
    end = top
    for place, (key, title) in enumerate(GRAPH_TITLES.items()):
        left = place * (WIDTH - _HALF)
        below = sheet.text(title, top, left, _HALF, bold=True)
        if key not in graph.edges:
            end = max(end, sheet.note(f"{variant} has no such graph.", below, left, _HALF))
            continue
        strip, below = frame_strip(
            sheet, [pictures.get(f) for f in around], size, below, left, _HALF
        )
        frames = dict(zip(around, strip, strict=True))
        _draw_nodes(graph, frames)
        draw_box(frames[frame], graph.boxes[frame, region], COLOURS[0])
        _draw_edges(sheet, graph, graph.edges[key][frame, region], focus, frames)
        end = max(end, below + 0.25)
    note = (
        f'The edges of one region (detected as "{graph.names[frame][region]}") to the best regions '
        "of its own and the neighbouring frames. The strongest are labelled with their weights."
    )
    return sheet.note(note, end)


def _draw_nodes(graph: RegionGraph, frames: dict[int, Axes]) -> None:
    for frame, axes in frames.items():
        for picture in axes.images:
            picture.set_alpha(0.7)
        x, y = graph.centres[frame][graph.connected[frame]].T
        axes.scatter(x, y, s=16, color=INK, edgecolors="white", linewidths=0.7, zorder=3)
        label_frame(axes, f"frame {frame + 1}")


def _draw_edges(
    sheet: Sheet,
    graph: RegionGraph,
    weights: np.ndarray,
    focus: tuple[int, int],
    frames: dict[int, Axes],
) -> None:
    """`weights` [3, n] are those of the focus."""
    frame, region = focus
    strongest = max(edges[frame, region].max() for edges in graph.edges.values())
    targets = [
        (weight, frame + side - 1, other)
        for (side, other), weight in np.ndenumerate(weights)
        if weight > 0 and frame + side - 1 in frames
    ]
    labelled: list[np.ndarray] = []
    for weight, other_frame, other in sorted(targets, reverse=True):
        axes, end = frames[other_frame], tuple(graph.centres[other_frame, other])
        share = weight / strongest
        edge = ConnectionPatch(
            tuple(graph.centres[frame, region]),
            end,
            frames[frame].transData,
            axes.transData,
            connectionstyle="arc3,rad=0.15",
            shrinkB=2.5,
            color=COLOURS[1],
            linewidth=0.3 + 1.5 * share,
            alpha=0.25 + 0.65 * share,
        )
        sheet.figure.add_artist(edge)
        # Detectors find an object several times over, and those labels would cover each other.
        spot = axes.transData.transform(end) / sheet.figure.dpi
        crowded = any((abs(spot - taken) < _LABEL_INCHES).all() for taken in labelled)
        if len(labelled) < _LABELLED_EDGES and not crowded:
            labelled.append(spot)
            label = axes.annotate(f"{weight:#.2g}", end, (0, -10), textcoords="offset points")
            label.set(ha="center", size=7, path_effects=[withStroke(linewidth=2, foreground="w")])
