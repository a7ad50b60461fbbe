"""Scores, and everything that shows them."""

from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Corpus
from vidgraph.io.files import Format
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.settings.config import ScoreSettings

SPICE_FORMAT = Format("spice-jars", 1)


def spice(choice: str | None, jars: Path) -> None:
    from vidgraph.metrics.spice_jars import find_spice_jars

    SPICE_FORMAT.write(jars, {"jars": [jar.name for jar in find_spice_jars(choice) or ()]})


def score(
    variants: dict[str, str],
    against: dict[str, str],
    shuffled: str,
    settings: ScoreSettings,
    corpus: Path,
    predictions: dict[str, dict[int, dict[str, Path]]],
    scores: Path,
) -> None:
    """Every model of a data set in one job, so that METEOR starts once.

    `variants` maps each to the one whose predictions it shares.
    """
    from vidgraph.metrics.run_scores import score_run

    paths = {
        (variant, seed, split): path
        for variant, source in variants.items()
        for seed, by_split in predictions[source].items()
        for split, path in by_split.items()
    }
    score_run(Corpus.load(corpus), paths, against, settings, shuffled).save(scores)


def scores_csv(datasets: dict[str, DatasetRun], table: Path) -> None:
    from vidgraph.report.tables import write_scores_csv

    write_scores_csv([*datasets.values()], table)


def table(name: str, datasets: dict[str, DatasetRun], md: Path, csv: Path, tex: Path) -> None:
    from vidgraph.report.tables import write_table

    write_table(name, [*datasets.values()], [md, csv, tex])


def figure(name: str, datasets: dict[str, DatasetRun], png: Path, pdf: Path) -> None:
    from vidgraph.report.figures import write_figure

    write_figure(name, [*datasets.values()], [png, pdf])


def page(
    datasets: dict[str, DatasetRun], settings: dict[str, Any], benchmarks: Path, page: Path
) -> None:
    from vidgraph.report.page import write_page

    write_page([*datasets.values()], settings, benchmarks, page)
