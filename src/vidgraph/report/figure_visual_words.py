"""D-LSG's Figure 5: CIDEr against the number of visual words."""

import numpy as np
from matplotlib.axes import Axes

from vidgraph.report.measured import SPLIT_NAMES, Measured, count, measured_for
from vidgraph.report.sheet import COLOURS, FAINT, Sheet
from vidgraph.report.variants import visual_word_sweep

_PITCH, _HEIGHT = 5.0, 2.6


def draw_visual_word_sweep(sheet: Sheet, datasets: list[Measured]) -> None:
    top = end = sheet.title("CIDEr of LSG by the number of visual words")
    for place, data in enumerate(measured_for("dlsg", datasets)):
        left, top = place % 2 * _PITCH, top if place % 2 else end
        end = max(end, _draw_dataset(sheet, data, top, left) + 0.2)


def _draw_dataset(sheet: Sheet, data: Measured, top: float, left: float) -> float:
    width = _PITCH - 0.3
    top = sheet.text(data.title, top, left, width, bold=True)
    if not (sweep := visual_word_sweep(data.run)):
        return sheet.note("Nothing to show: no lsg-k<K> variant was trained.", top, left, width)
    _plot(sheet.axes(left + 0.6, top + 0.3, width - 0.6, _HEIGHT), data, sweep)
    note = f"Measured in this run, with {count(data.run.seeds, 'seed')}."
    if data.run.seeds > 1:
        note += " Bars show the standard deviation over seeds."
    if len(sweep) == 1:
        note += " Only one K was trained: add variants lsg-k<K> for a curve."
    return sheet.note(note, top + _HEIGHT + 0.85, left, width)


def _plot(axes: Axes, data: Measured, sweep: dict[int, str]) -> None:
    for split, colour, style in (("val", COLOURS[0], "--s"), ("test", COLOURS[1], "-o")):
        name = SPLIT_NAMES[split]
        summaries = [data.summaries[v, split, "corpus", "CIDEr"] for v in sweep.values()]
        means = np.array([summary.mean for summary in summaries], float)
        spreads = np.array([summary.spread for summary in summaries], float)
        bars = spreads if data.run.seeds > 1 else None
        axes.errorbar(list(sweep), means, bars, fmt=style, color=colour, capsize=3, label=name)
    axes.set(xticks=list(sweep), xlabel="Visual words, K", ylabel="CIDEr (%)", axisbelow=True)
    axes.grid(axis="y", color=FAINT)
    axes.margins(x=0.08, y=0.25)
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98))
