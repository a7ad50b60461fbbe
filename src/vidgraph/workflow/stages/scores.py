"""Scores of each data set's predictions."""

from pathlib import Path

from vidgraph.corpus.types import Corpus
from vidgraph.io.files import Format
from vidgraph.settings.config import ScoreSettings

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
    trainings: dict[str, str],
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

    `variants` maps each to the one whose predictions it shares, and `trainings` to the one whose
    weights it shares. `embedded` has the stores of frames and of captions, for `match`.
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
    score_run(Corpus.load(corpus), paths, *how, trainings).save(scores)
