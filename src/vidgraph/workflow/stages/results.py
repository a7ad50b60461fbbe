"""Scores, and everything that shows them."""

from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Corpus
from vidgraph.io.files import Format, write_text
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.settings.config import ScoreSettings
from vidgraph.workflow.job import RUN_FORMAT

SPICE_FORMAT = Format("spice-jars", 1)


def spice(choice: str | None, jars: Path) -> None:
    from vidgraph.metrics.spice_jars import find_spice_jars

    SPICE_FORMAT.write(jars, {"jars": [jar.name for jar in find_spice_jars(choice) or ()]})


def outside(corpus: Path, files: list[Path], val: Path, test: Path) -> None:
    from vidgraph.metrics.outside import outside_predictions
    from vidgraph.predictions import save_predictions

    said = outside_predictions(files, Corpus.load(corpus))
    save_predictions(val, said["val"])
    save_predictions(test, said["test"])


def score(
    variants: dict[str, str],
    against: dict[str, str],
    shuffled: str,
    settings: ScoreSettings,
    corpus: Path,
    predictions: dict[str, dict[int, dict[str, Path]]],
    scores: Path,
    saved: Path | None = None,
    embedded: dict[str, Path] | None = None,
) -> None:
    """Every model of a data set in one job, so that METEOR starts once.

    `variants` maps each to the one whose predictions it shares. `embedded` has the stores of
    frames and of captions, for `match`.
    """
    from vidgraph.cache.store import Store
    from vidgraph.metrics.match import Embeddings
    from vidgraph.metrics.run_scores import score_run

    paths = {
        (variant, seed, split): path
        for variant, source in variants.items()
        for seed, by_split in predictions[source].items()
        for split, path in by_split.items()
    }
    stores = {name: Store([path]) for name, path in (embedded or {}).items()}
    how = (against, settings, shuffled, saved, Embeddings(**stores) if stores else None)
    score_run(Corpus.load(corpus), paths, *how).save(scores)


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
