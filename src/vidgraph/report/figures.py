"""The kinds of drawing that a paper's figure can be."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.report.dataset_run import SPLIT_NAMES, DatasetRun, count, datasets_of
from vidgraph.report.examples import Example, load_examples, spread
from vidgraph.report.figure_grounding import draw_grounding
from vidgraph.report.papers import PAPERS_FILE, FigureSpec, Sweep, figure_spec, foremost, paper_of
from vidgraph.report.sheet import COLOURS, FAINT, Sheet, draw_weights, drawing, label_frame

CLIPS, FRAMES = 4, 4
_PITCH, _WIDTH = 5.2, 4.8  # Of a clip.
_PLOT_PITCH, _PLOT_WIDTH, _PLOT_HEIGHT = 5.0, 4.7, 2.6
_CHANNELS = {"object_words": "Blues", "motion_words": "Oranges"}


def draw_sweep(sheet: Sheet, spec: FigureSpec, datasets: Sequence[DatasetRun]) -> None:
    """A metric against the setting that a sweep varies, for each data set."""
    if spec.sweep is None:
        raise VidgraphError(f'{PAPERS_FILE}: the figure "{spec.title}" needs a `sweep`. Name one.')
    for data, column in sheet.columns(datasets_of(spec.paper, datasets), _PLOT_PITCH, _PLOT_WIDTH):
        _draw_dataset(column, spec.sweep, spec.metric, data)
        column.top += 0.2


def _draw_dataset(column: Sheet, sweep: Sweep, metric: str, data: DatasetRun) -> None:
    pattern = f"{sweep.prefix}<{sweep.symbol}>"
    column.text(data.title, bold=True)
    if not (points := sweep.points(data)):
        column.note(f"Nothing to show: no {pattern} variant was trained.")
        return
    axes = column.axes(0.6, 0.3, column.width - 0.6, _PLOT_HEIGHT)
    axes.set(xlabel=f"{sweep.label}, {sweep.symbol}", ylabel=f"{metric} (%)")
    for split, colour, style in (("val", COLOURS[0], "--s"), ("test", COLOURS[1], "-o")):
        name = SPLIT_NAMES[split]
        summaries = [data.summaries[v, split, "corpus", metric] for v in points.values()]
        means = np.array([summary.mean for summary in summaries], float)
        spreads = np.array([summary.spread for summary in summaries], float)
        bars = spreads if data.seeds > 1 else None
        axes.errorbar(list(points), means, bars, fmt=style, color=colour, capsize=3, label=name)
    axes.set(xticks=list(points), axisbelow=True)
    axes.grid(axis="y", color=FAINT)
    axes.margins(x=0.08, y=0.25)
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98))
    note = f"Measured in this run, with {count(data.seeds, 'seed')}."
    if data.seeds > 1:
        note += " Bars show the standard deviation over seeds."
    if len(points) == 1:
        note += f" Only one {sweep.symbol} was trained: add variants {pattern} for a curve."
    column.top += _PLOT_HEIGHT + 0.85
    column.note(note)


def draw_captions(sheet: Sheet, spec: FigureSpec, datasets: Sequence[DatasetRun]) -> None:
    """Four test clips, each with a true caption and that of the paper's foremost variant."""
    by_dataset = [
        load_examples(data, "test", names[:1], CLIPS)
        for data in datasets
        if (names := foremost(data, spec.paper))
    ]
    examples = [example for example in chain(*zip_longest(*by_dataset)) if example][:CLIPS]
    if not examples:
        sheet.note(f"Nothing to show: no variant of {paper_of(spec.paper).name} was trained.")
        return
    for example, column in sheet.columns(examples, _PITCH, _WIDTH):
        _draw_clip(column, example)
    note = "The clips are chosen by a hash of their ids, not for their captions. Seed 0."
    if any(p.insights for example in examples for p in example.predictions.values()):
        note += (
            " Each row of a map is a visual word, and is darker on the frames that it attends to "
            "more."
        )
    sheet.note(note)


def _draw_clip(column: Sheet, example: Example) -> None:
    ((variant, prediction),) = example.predictions.items()
    column.note(f"{example.data.title}: {example.clip.id}")
    shown = spread(len(example.times), FRAMES)
    pictures, lacking = example.pictures(shown, 240)
    if lacking:
        column.note(lacking)
    else:
        for frame, axes in column.frames(pictures, shown, pictures[shown[0]].shape[1::-1]).items():
            label_frame(axes, f"{example.times[frame]:.1f} s")
        column.top += 0.27
    column.text([("truth", COLOURS[2]), (f"  {example.clip.captions[0].text}", None)])
    column.text([(variant, COLOURS[0]), (f"  {prediction.caption}", None)])
    for place, (channel, colours) in enumerate(_CHANNELS.items()):
        if channel in prediction.insights:
            axes = column.axes(place * (_WIDTH + 0.15) / 2, 0.05, (_WIDTH - 0.15) / 2, 0.5)
            draw_weights(axes, np.array(prediction.insights[channel]), [], colours)
            label_frame(axes, f"{channel.replace('_', ' ')}, over time →")
    column.top += 1.0 if _CHANNELS.keys() & prediction.insights.keys() else 0.25


DRAWINGS = {"sweep": draw_sweep, "captions": draw_captions, "grounding": draw_grounding}


def write_figure(name: str, datasets: Sequence[DatasetRun], paths: Sequence[Path]) -> None:
    """Each path's suffix chooses its format."""
    spec = figure_spec(name)
    with drawing(paths) as sheet:
        sheet.text(spec.title, size=13, bold=True)
        sheet.top += 0.1
        DRAWINGS[spec.kind](sheet, spec, datasets)
