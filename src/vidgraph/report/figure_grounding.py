"""A figure of sentences with their boxes, the attention over frames, and the graph."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch
from matplotlib.patheffects import withStroke

from vidgraph.corpus.boxes import overlaps
from vidgraph.report.examples import (
    Example,
    Mark,
    colour_numbers,
    load_examples,
    marks_of,
    predicted_sentence,
    spread,
)
from vidgraph.report.measured import Measured
from vidgraph.report.papers import FigureSpec, foremost, paper_of
from vidgraph.report.region_graph import GRAPH_TITLES, RegionGraph
from vidgraph.report.sheet import (
    COLOURS,
    INK,
    WIDTH,
    Piece,
    Sheet,
    draw_box,
    draw_weights,
    frame_strip,
    full_colour,
    label_frame,
)

FRAMES = 5
_LABELLED_EDGES = 6
_LABEL_INCHES = (0.36, 0.13)
_HALF = WIDTH / 2 - 0.15


def draw_grounding(sheet: Sheet, spec: FigureSpec, datasets: list[Measured]) -> None:
    top = start = sheet.title(spec.title)
    for data in datasets:
        variants = data.run.variants
        ours = foremost(data.run, spec.paper)
        ours = [name for name in ours if spec.family in (None, variants[name].setting("family"))]
        if names := [name for name in variants if name == spec.baseline] + ours[:1]:
            example = _choose(load_examples(data, "val", names), names[-1])
            top = _draw_example(sheet, spec, example, top) + 0.3
    if top == start:
        variant = f"variant of {paper_of(spec.paper).name}"
        none = f"neither a {variant} nor {spec.baseline}" if spec.baseline else f"no {variant}"
        sheet.note(f"Nothing to show: {none} was trained.", top)


def _choose(examples: list[Example], variant: str) -> Example:
    """The first in which the model names two objects, so that there is a relation to show."""
    return max(examples, key=lambda e: min(len(e.predictions[variant].objects or []), 2))


def _draw_example(sheet: Sheet, spec: FigureSpec, example: Example, top: float) -> float:
    predicted = {name: predicted_sentence(p) for name, p in example.predictions.items()}
    sentences = [("truth", example.references()[0]), *predicted.items()]
    numbers = colour_numbers([sentence for _, sentence in sentences])
    colours = {key: COLOURS[number % len(COLOURS)] for key, number in numbers.items()}
    variant, words = sentences[-1][0], marks_of(sentences[-1][1])
    frames = _frames_to_show(words + marks_of(sentences[0][1]), len(example.times))
    graph = RegionGraph.of(example.predictions[variant].insights)
    focus = _focus(graph, words) if graph else (0, 0)
    around = [f for f in range(focus[0] - 1, focus[0] + 2) if 0 <= f < len(example.times)]
    pictures, lacking = example.pictures(sorted({*frames, *around}), 300)

    about = f"{example.data.title}: validation clip {example.clip.id}, seed 0. {lacking}"
    top = sheet.note(about, top) + 0.08
    for place, (name, sentence) in enumerate(sentences):
        pieces: list[Piece] = [(name, INK), ("  ", None)]
        pieces += [(p.word, colours[p.key]) if isinstance(p, Mark) else (p, None) for p in sentence]
        top = sheet.text(pieces, top, size=11) + 0.03
        marks, last = marks_of(sentence), place == len(sentences) - 1
        if example.size is None or not (marks or (last and pictures)):
            continue
        shown = [pictures.get(frame) for frame in frames]
        strip, top = frame_strip(sheet, shown, example.size, top, 0, WIDTH)
        for axes, frame in zip(strip, frames, strict=True):
            for mark in marks:
                for box in (box for on, box in mark.boxes if on == frame):
                    draw_box(axes, box, colours[mark.key], strong=frame == mark.frame)
            if last:
                label_frame(axes, f"frame {frame + 1}")
        top += 0.35 if last else 0.15

    top = _draw_attention(sheet, variant, words, top)
    if graph and example.size:
        top = _draw_graphs(sheet, variant, graph, focus, pictures, example.size, top)
    else:
        paper = paper_of(spec.paper).name
        top = sheet.note(f"There is no graph to show: no variant of {paper} was trained.", top)
    note = (
        "A solid box is on the frame where the word is annotated, or to which the model attended "
        "most. The clip is not chosen for its score."
    )
    if spec.baseline and spec.baseline not in predicted:
        note += f" {spec.baseline} was not trained."
    return sheet.note(note, top + 0.05)


def _frames_to_show(marks: Sequence[Mark], count: int) -> list[int]:
    wanted = dict.fromkeys([mark.frame for mark in marks] + spread(count, FRAMES))
    return sorted(list(wanted)[:FRAMES])


def _focus(graph: RegionGraph, words: Sequence[Mark]) -> tuple[int, int]:
    """The region nearest to the first object word's box, or else the middle frame's best one."""
    if not words:
        return len(graph.boxes) // 2, 0
    frame = words[0].frame
    nearness = overlaps(graph.boxes[frame], dict(words[0].boxes)[frame])
    return frame, int(np.where(graph.connected[frame], nearness, -1).argmax())


def _draw_attention(sheet: Sheet, variant: str, words: Sequence[Mark], top: float) -> float:
    if not words:
        return sheet.note(f"{variant} names no object here, so no word has a box.", top) + 0.15
    top = sheet.text(f"Attention of {variant} over the frames", top, bold=True)
    weights = np.array([word.attention for word in words])
    height, frames = 0.26 * len(words), weights.shape[1]
    axes = sheet.axes(1.0, top, WIDTH - 1.0, height)
    draw_weights(axes, weights, [word.word for word in words], "Blues")
    ticks = spread(frames, 26)
    axes.set_xticks(ticks, [str(frame + 1) for frame in ticks], fontsize=8)
    if len(ticks) == frames:
        for (row, frame), weight in np.ndenumerate(weights):
            colour = "white" if weight > 0.6 * full_colour(weights) else INK
            axes.text(frame, row, f"{weight:.2f}", ha="center", va="center", size=7, color=colour)
    return top + height + 0.4


def _draw_graphs(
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
