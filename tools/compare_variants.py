"""Differences on the test split from any variant of a finished run, not only from a full model.

python -m tools.compare_variants results/DATASET AGAINST VARIANT...
"""

import sys
from pathlib import Path

from vidgraph.corpus.types import Corpus
from vidgraph.metrics.run_scores import score_run
from vidgraph.metrics.scores import Difference, significant
from vidgraph.settings.config import ScoreSettings

METRICS = ("CIDEr", "localization")


def differences(
    folder: Path, against: str, variants: list[str], settings: ScoreSettings
) -> list[Difference]:
    predictions: dict[tuple[str, int, str], Path] = {}
    for name in (against, *variants):
        if not (files := sorted((folder / "predictions" / name).glob("seed*/test.json"))):
            sys.exit(f"{folder}/predictions has no test predictions of {name}. Run it first.")
        predictions |= {(name, int(f.parent.name.removeprefix("seed")), "test"): f for f in files}
    corpus = Corpus.load(folder / "usable.json")
    scores = score_run(corpus, predictions, dict.fromkeys(variants, against), settings)
    return [found for found in scores.differences if found.metric in METRICS]


def main(folder: str, against: str, *variants: str) -> None:
    found = differences(Path(folder), against, [*variants], ScoreSettings())
    sure = significant(found)
    for one in found:
        print(
            f"{one.variant} - {against}, {one.protocol} {one.metric}: {one.value:+.1f} "
            f"[{one.low:+.1f}, {one.high:+.1f}], p = {one.p:.2g}{' *' * (one in sure)}"
        )
    print(f"* Stands under Holm's correction for these {len(found)} comparisons.")


if __name__ == "__main__":
    main(*sys.argv[1:])
