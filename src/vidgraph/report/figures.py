"""Writes one of the papers' figures as PNG and PDF."""

from pathlib import Path

from vidgraph.errors import VidgraphError, closest
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.figure_captions import draw_captions
from vidgraph.report.figure_grounding import draw_grounding
from vidgraph.report.figure_visual_words import draw_visual_word_sweep
from vidgraph.report.measured import Measured
from vidgraph.report.sheet import drawing

FIGURES = {
    "dlsg-figure5": draw_visual_word_sweep,
    "dlsg-figure6": draw_captions,
    "hast-figure2": draw_grounding,
}


def write_figure(name: str, datasets: list[DatasetRun], folder: Path) -> None:
    if name not in FIGURES:
        raise VidgraphError(
            f'There is no figure "{name}"{closest(name, FIGURES)}. '
            f"Ask for one of: {', '.join(FIGURES)}."
        )
    with drawing(name, folder) as sheet:
        FIGURES[name](sheet, [Measured(run) for run in datasets])
