"""Writes one of the papers' tables."""

from vidgraph.layout import RESULTS
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.tables import write_table


def run(name: str, datasets: tuple[DatasetRun, ...]) -> None:
    write_table(
        name,
        list(datasets),
        [RESULTS / "tables" / f"{name}.{kind}" for kind in ("md", "csv", "tex")],
    )
