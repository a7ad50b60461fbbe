"""Draws one of the papers' figures."""

from vidgraph.layout import RESULTS
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.figures import write_figure


def run(name: str, datasets: tuple[DatasetRun, ...]) -> None:
    write_figure(
        name, list(datasets), [RESULTS / "figures" / f"{name}.{kind}" for kind in ("png", "pdf")]
    )
