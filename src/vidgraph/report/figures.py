"""The kinds of drawing that a paper's figure can be."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from vidgraph.errors import VidgraphError
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.examples import Example, load_examples, spread
from vidgraph.report.figure_grounding import draw_grounding
from vidgraph.report.measured import SPLIT_NAMES, Measured, count, measured_for
from vidgraph.report.papers import PAPERS_FILE, FigureSpec, Sweep, figure_spec, foremost, paper_of
from vidgraph.report.sheet import (
    COLOURS,
    FAINT,
    Sheet,
    draw_weights,
    drawing,
    frame_strip,
    label_frame,
)

CLIPS, FRAMES = 4, 4
_PITCH, _WIDTH = 5.2, 4.8  # Of a clip.
_PLOT_PITCH, _PLOT_HEIGHT = 5.0, 2.6
_CHANNELS = {"object_words": "Blues", "motion_words": "Oranges"}


def draw_sweep(sheet: Sheet, spec: FigureSpec, datasets: list[Measured]) -> None:
    """A metric against the setting that a sweep varies, for each data set."""
    if spec.sweep is None:
        raise VidgraphError(f'{PAPERS_FILE}: the figure "{spec.title}" needs a `sweep`. Name one.')
    top = end = sheet.title(spec.title)
    for place, data in enumerate(measured_for(spec.paper, datasets)):
        left, top = place % 2 * _PLOT_PITCH, top if place % 2 else end
        end = max(end, _draw_dataset(sheet, spec.sweep, spec.metric, data, top, left) + 0.2)


def _draw_dataset(
    sheet: Sheet, sweep: Sweep, metric: str, data: Measured, top: float, left: float
) -> float:
    width, pattern = _PLOT_PITCH - 0.3, f"{sweep.prefix}<{sweep.symbol}>"
    top = sheet.text(data.title, top, left, width, bold=True)
    if not (points := sweep.points(data.run)):
        return sheet.note(f"Nothing to show: no {pattern} variant was trained.", top, left, width)
    axes = sheet.axes(left + 0.6, top + 0.3, width - 0.6, _PLOT_HEIGHT)
    axes.set(xlabel=f"{sweep.label}, {sweep.symbol}", ylabel=f"{metric} (%)")
    _plot(axes, data, points, metric)
    note = f"Measured in this run, with {count(data.run.seeds, 'seed')}."
    if data.run.seeds > 1:
        note += " Bars show the standard deviation over seeds."
    if len(points) == 1:
        note += f" Only one {sweep.symbol} was trained: add variants {pattern} for a curve."
    return sheet.note(note, top + _PLOT_HEIGHT + 0.85, left, width)


def _plot(axes: Axes, data: Measured, points: dict[float, str], metric: str) -> None:
    for split, colour, style in (("val", COLOURS[0], "--s"), ("test", COLOURS[1], "-o")):
        name = SPLIT_NAMES[split]
        summaries = [data.summaries[v, split, "corpus", metric] for v in points.values()]
        means = np.array([summary.mean for summary in summaries], float)
        spreads = np.array([summary.spread for summary in summaries], float)
        bars = spreads if data.run.seeds > 1 else None
        axes.errorbar(list(points), means, bars, fmt=style, color=colour, capsize=3, label=name)
    axes.set(xticks=list(points), axisbelow=True)
    axes.grid(axis="y", color=FAINT)
    axes.margins(x=0.08, y=0.25)
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98))


def draw_captions(sheet: Sheet, spec: FigureSpec, datasets: list[Measured]) -> None:
    """Four test clips, each with a true caption and that of the paper's foremost variant."""
    top = end = sheet.title(spec.title)
    by_dataset = [
        load_examples(data, "test", names[:1], CLIPS)
        for data in datasets
        if (names := foremost(data.run, spec.paper))
    ]
    examples = [example for example in chain(*zip_longest(*by_dataset)) if example][:CLIPS]
    if not examples:
        sheet.note(f"Nothing to show: no variant of {paper_of(spec.paper).name} was trained.", top)
        return
    for place, example in enumerate(examples):
        left, top = place % 2 * _PITCH, top if place % 2 else end
        end = max(end, _draw_clip(sheet, example, top, left) + 0.25)
    note = "The clips are chosen by a hash of their ids, not for their captions. Seed 0."
    if any(p.insights for example in examples for p in example.predictions.values()):
        note += " Each row of a map is a visual word, darker where it draws more on a frame."
    sheet.note(note, end)


def _draw_clip(sheet: Sheet, example: Example, top: float, left: float) -> float:
    ((variant, prediction),) = example.predictions.items()
    top = sheet.note(f"{example.data.title}: {example.clip.id}", top, left, _WIDTH)
    frames = spread(len(example.times), FRAMES)
    pictures, lacking = example.pictures(frames, 240)
    if lacking:
        top = sheet.note(lacking, top, left, _WIDTH)
    else:
        size = pictures[frames[0]].shape[1::-1]
        strip, top = frame_strip(sheet, list(pictures.values()), size, top, left, _WIDTH)
        for axes, frame in zip(strip, frames, strict=True):
            label_frame(axes, f"{example.times[frame]:.1f} s")
        top += 0.27
    truth = example.clip.captions[0].text
    top = sheet.text([("truth", COLOURS[2]), (f"  {truth}", None)], top, left, _WIDTH)
    top = sheet.text([(variant, COLOURS[0]), (f"  {prediction.caption}", None)], top, left, _WIDTH)
    end = top
    for place, (channel, colours) in enumerate(_CHANNELS.items()):
        if channel in prediction.insights:
            start, width = left + place * (_WIDTH + 0.15) / 2, (_WIDTH - 0.15) / 2
            axes = sheet.axes(start, top + 0.05, width, 0.5)
            draw_weights(axes, np.array(prediction.insights[channel]), [], colours)
            label_frame(axes, f"{channel.replace('_', ' ')}, over time →")
            end = top + 0.75
    return end


DRAWINGS = {"sweep": draw_sweep, "captions": draw_captions, "grounding": draw_grounding}


def write_figure(name: str, datasets: Sequence[DatasetRun], paths: Sequence[Path]) -> None:
    """Each path's suffix chooses its format."""
    spec = figure_spec(name)
    with drawing(paths) as sheet:
        DRAWINGS[spec.kind](sheet, spec, [Measured(run) for run in datasets])
