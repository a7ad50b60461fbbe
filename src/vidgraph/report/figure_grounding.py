"""HAST's Figure 2: sentences with their boxes, the attention over frames, and the graph."""

from collections.abc import Sequence

import numpy as np

from vidgraph.corpus.boxes import overlaps
from vidgraph.report.examples import Example, load_examples, spread
from vidgraph.report.figure_graph import draw_graphs
from vidgraph.report.frame_drawing import (
    draw_box,
    draw_weights,
    frame_strip,
    full_colour,
    label_frame,
)
from vidgraph.report.marks import Mark, colour_numbers, marks_of, predicted_sentence
from vidgraph.report.measured import Measured
from vidgraph.report.region_graph import RegionGraph
from vidgraph.report.sheet import COLOURS, INK, WIDTH, Piece, Sheet
from vidgraph.report.variants import foremost

BASELINE = "zhou-gvd"
FRAMES = 5


def draw_grounding(sheet: Sheet, datasets: list[Measured]) -> None:
    top = start = sheet.title("Grounded descriptions, and the graph behind them")
    for data in datasets:
        variants = data.run.variants
        hast = [n for n in foremost(data.run, "hast") if variants[n].recipe.family == "hast"][:1]
        if names := ([BASELINE] if BASELINE in variants else []) + hast:
            example = _choose(load_examples(data, "val", names), names[-1])
            top = _draw_example(sheet, example, top) + 0.3
    if top == start:
        sheet.note("Nothing to show: neither a variant of HAST nor zhou-gvd was trained.", top)


def _choose(examples: list[Example], variant: str) -> Example:
    """The first in which the model names two objects, so that there is a relation to show."""
    return max(examples, key=lambda e: min(len(e.predictions[variant].objects or []), 2))


def _draw_example(sheet: Sheet, example: Example, top: float) -> float:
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
        top = draw_graphs(sheet, variant, graph, focus, pictures, example.size, top)
    else:
        top = sheet.note("There is no graph to show: no variant of HAST was trained.", top)
    note = (
        "A solid box is on the frame where the word is annotated, or to which the model attended "
        "most. The clip is not chosen for its score."
    )
    if BASELINE not in predicted:
        note += f" {BASELINE} was not trained."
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
