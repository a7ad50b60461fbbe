"""Writes one of the papers' tables in its three formats."""

from pathlib import Path

from vidgraph.io.files import write_text
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.measured import Measured
from vidgraph.report.table_builder import build_table
from vidgraph.report.table_formats import as_csv, as_latex, as_markdown


def write_table(name: str, datasets: list[DatasetRun], folder: Path) -> None:
    table = build_table(name, [Measured(run) for run in datasets])
    for extension, render in (("md", as_markdown), ("csv", as_csv), ("tex", as_latex)):
        write_text(folder / f"{name}.{extension}", render(table))
