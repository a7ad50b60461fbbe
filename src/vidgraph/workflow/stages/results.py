"""The tables, figures and page that show the scores."""

from pathlib import Path
from typing import Any

from vidgraph.io.files import write_text
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.workflow.job import RUN_FORMAT


def scores_csv(datasets: dict[str, DatasetRun], table: Path) -> None:
    from vidgraph.report.tables import write_scores_csv

    write_scores_csv([*datasets.values()], table)


def table(datasets: dict[str, DatasetRun], md: Path, csv: Path, tex: Path, tabular: Path) -> None:
    from vidgraph.report.tables import write_table

    write_table(md.stem, [*datasets.values()], [md, csv, tex, tabular])


def figure(name: str, datasets: dict[str, DatasetRun], png: Path, pdf: Path) -> None:
    from vidgraph.report.figures import write_figure

    write_figure(name, [*datasets.values()], [png, pdf])


def page(
    datasets: dict[str, DatasetRun],
    sweeps: dict[str, DatasetRun],
    settings: dict[str, Any],
    benchmarks: Path,
    run_file: Path,
    page: Path,
    verdict: Path,
) -> None:
    from vidgraph.report.page import write_page
    from vidgraph.report.verdict import as_text, verdict_of

    runs, command = [*datasets.values()], RUN_FORMAT.read(run_file)["command"]
    write_page(runs, settings, benchmarks, page, command, [*sweeps.values()])
    write_text(verdict, as_text([verdict_of(run, settings[run.name]) for run in runs], page))
