"""Scores every model of a data set in one job, so that METEOR starts once."""

from vidgraph.corpus.types import Corpus
from vidgraph.layout import SCORED_SPLITS, Layout
from vidgraph.metrics.run_scores import score_run
from vidgraph.settings.config import ScoreSettings


def run(
    dataset: str,
    seeds: int,
    variants: dict[str, str],
    against: dict[str, str],
    scores: ScoreSettings,
    shuffled: str,
) -> None:
    """`variants` maps each to the one whose predictions it shares."""
    layout = Layout(dataset)
    predictions = {
        (variant, seed, split): layout.predictions(source, seed, split)
        for variant, source in variants.items()
        for seed in range(seeds)
        for split in SCORED_SPLITS
    }
    score_run(Corpus.load(layout.usable), predictions, against, scores, shuffled).save(
        layout.scores
    )
