"""A figure of sentences with their boxes, the attention over frames, and the graph."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch, Rectangle
from matplotlib.patheffects import withStroke

from vidgraph.corpus.boxes import overlaps
from vidgraph.report import overlays
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.examples import Example, load_examples, spread
from vidgraph.report.overlays import GRAPH_TITLES, Mark, RegionGraph, marks_of
from vidgraph.report.papers import FigureSpec, foremost, paper_of
from vidgraph.report.sheet import COLOURS, INK, WIDTH, Frames, Sheet, draw_weights, label_frame

FRAMES = 5
_LABELLED_EDGES = 6
_LABEL_INCHES = (0.36, 0.13)
_HALF = WIDTH / 2 - 0.15


def draw_grounding(sheet: Sheet, spec: FigureSpec, datasets: Sequence[DatasetRun]) -> None:
    start = sheet.top
    for data in datasets:
        ours = foremost(data, spec.paper)
        ours = [n for n in ours if spec.family in (None, data.variants[n].setting("family"))]
        if names := [name for name in data.variants if name == spec.baseline] + ours[:1]:
            _draw_example(sheet, spec, _choose(load_examples(data, "val", names), names[-1]))
            sheet.top += 0.3
    if sheet.top == start:
        variant = f"variant of {paper_of(spec.paper).name}"
        none = f"neither a {variant} nor {spec.baseline}" if spec.baseline else f"no {variant}"
        sheet.note(f"Nothing to show: {none} was trained.")


def _choose(examples: list[Example], variant: str) -> Example:
    """The first in which the model names two objects, so that there is a relation to show."""
    return max(examples, key=lambda e: min(len(e.predictions[variant].objects or []), 2))


def _draw_example(sheet: Sheet, spec: FigureSpec, example: Example) -> None:
    predicted = {name: overlays.predicted_sentence(p) for name, p in example.predictions.items()}
    sentences = [("truth", example.references()[0]), *predicted.items()]
    overlays.colour_marks(sentence for _, sentence in sentences)
    variant, words = sentences[-1][0], marks_of(sentences[-1][1])
    wanted = [mark.frame for mark in words + marks_of(sentences[0][1])]
    frames = sorted(list(dict.fromkeys(wanted + spread(len(example.times), FRAMES)))[:FRAMES])
    graph = RegionGraph.of(example.predictions[variant].insights)
    focus = _focus(graph, words) if graph else (0, 0)
    around = [f for f in range(focus[0] - 1, focus[0] + 2) if 0 <= f < len(example.times)]
    pictures, lacking = example.pictures(sorted({*frames, *around}), 300)

    sheet.note(f"{example.data.title}: validation clip {example.clip.id}, seed 0. {lacking}")
    sheet.top += 0.08
    for place, (name, sentence) in enumerate(sentences):
        pieces = [(p.word, _colour(p)) if isinstance(p, Mark) else (p, None) for p in sentence]
        sheet.text([(name, INK), ("  ", None), *pieces], size=11)
        sheet.top += 0.03
        marks, last = marks_of(sentence), place == len(sentences) - 1
        if example.size is None or not (marks or (last and pictures)):
            continue
        for frame, axes in sheet.frames(pictures, frames, example.size).items():
            for mark in marks:
                for box in (box for on, box in mark.boxes if on == frame):
                    _draw_box(axes, box, _colour(mark), strong=frame == mark.frame)
            if last:
                label_frame(axes, f"frame {frame + 1}")
        sheet.top += 0.35 if last else 0.15

    _draw_attention(sheet, variant, words)
    if graph and example.size:
        for (key, title), column in sheet.columns(GRAPH_TITLES.items(), WIDTH - _HALF, _HALF):
            column.text(title, bold=True)
            if key in graph.edges:
                row = column.frames(pictures, around, example.size)
                _draw_graph(column, graph, key, focus, row)
            else:
                column.note(f"{variant} has no such graph.")
        sheet.note(
            f'The edges of one region (detected as "{graph.names[focus[0]][focus[1]]}") to the '
            "best regions of its own and the neighbouring frames. The strongest are labelled with "
            "their weights."
        )
    else:
        paper = paper_of(spec.paper).name
        sheet.note(f"There is no graph to show: no variant of {paper} was trained.")
    note = (
        "A solid box is on the frame where the word is annotated, or to which the model attended "
        "most. The clip is not chosen for its score."
    )
    if spec.baseline and spec.baseline not in predicted:
        note += f" {spec.baseline} was not trained."
    sheet.top += 0.05
    sheet.note(note)


def _colour(mark: Mark) -> str:
    return COLOURS[mark.colour % len(COLOURS)]


def _draw_box(axes: Axes, box: Sequence[float], colour: str, strong: bool = True) -> None:
    x1, y1, x2, y2 = box
    outline = Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, edgecolor=colour)
    outline.set(linewidth=2.4 if strong else 1.1, linestyle="-" if strong else "--")
    outline.set_path_effects([withStroke(linewidth=3.8 if strong else 2, foreground="white")])
    axes.add_patch(outline)


def _focus(graph: RegionGraph, words: Sequence[Mark]) -> tuple[int, int]:
    """The region nearest to the first object word's box, or else the middle frame's best one."""
    if not words:
        return len(graph.boxes) // 2, 0
    frame = words[0].frame
    nearness = overlaps(graph.boxes[frame], dict(words[0].boxes)[frame])
    return frame, int(np.where(graph.connected[frame], nearness, -1).argmax())


def _draw_attention(sheet: Sheet, variant: str, words: Sequence[Mark]) -> None:
    if not words:
        sheet.note(f"{variant} names no object here, so no word has a box.")
        sheet.top += 0.15
        return
    sheet.text(f"Attention of {variant} over the frames", bold=True)
    weights = np.array([word.attention for word in words])
    height, frames = 0.26 * len(words), weights.shape[1]
    axes = sheet.axes(1.0, 0, WIDTH - 1.0, height)
    full = draw_weights(axes, weights, [word.word for word in words], "Blues")
    ticks = spread(frames, 26)
    axes.set_xticks(ticks, [str(frame + 1) for frame in ticks], fontsize=8)
    if len(ticks) == frames:
        for (row, frame), weight in np.ndenumerate(weights):
            colour = "white" if weight > 0.6 * full else INK
            axes.text(frame, row, f"{weight:.2f}", ha="center", va="center", size=7, color=colour)
    sheet.top += height + 0.4


def _draw_graph(
    sheet: Sheet, graph: RegionGraph, key: str, focus: tuple[int, int], frames: Frames
) -> None:
    """The regions, and the edges of `focus`, which is a frame and a region in it."""
    for number, axes in frames.items():
        for picture in axes.images:
            picture.set_alpha(0.7)
        x, y = graph.centres[number][graph.connected[number]].T
        axes.scatter(x, y, s=16, color=INK, edgecolors="white", linewidths=0.7, zorder=3)
        label_frame(axes, f"frame {number + 1}")
    sheet.top += 0.25
    frame, region = focus
    start = tuple(graph.centres[focus])
    _draw_box(frames[frame], graph.boxes[focus], COLOURS[0])
    strongest = max(edges[frame, region].max() for edges in graph.edges.values())
    targets = [
        (weight, frame + side - 1, other)
        for (side, other), weight in np.ndenumerate(graph.edges[key][frame, region])
        if weight > 0 and frame + side - 1 in frames
    ]
    labelled: list[np.ndarray] = []
    for weight, other_frame, other in sorted(targets, reverse=True):
        axes, end = frames[other_frame], tuple(graph.centres[other_frame, other])
        share = weight / strongest
        edge = ConnectionPatch(start, end, frames[frame].transData, axes.transData, shrinkB=2.5)
        edge.set(connectionstyle="arc3,rad=0.15", color=COLOURS[1])
        edge.set(linewidth=0.3 + 1.5 * share, alpha=0.25 + 0.65 * share)
        sheet.figure.add_artist(edge)
        # Detectors find an object several times over, and those labels would cover each other.
        spot = axes.transData.transform(end) / sheet.figure.dpi
        crowded = any((abs(spot - taken) < _LABEL_INCHES).all() for taken in labelled)
        if len(labelled) < _LABELLED_EDGES and not crowded:
            labelled.append(spot)
            label = axes.annotate(f"{weight:#.2g}", end, (0, -10), textcoords="offset points")
            label.set(ha="center", size=7, path_effects=[withStroke(linewidth=2, foreground="w")])
