"""Writes results/report.html."""

from typing import Any

from vidgraph.layout import RESULTS
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.page import write_page


def run(datasets: tuple[DatasetRun, ...], settings: Any) -> None:
    write_page(list(datasets), settings, RESULTS / "benchmarks", RESULTS / "report.html")
