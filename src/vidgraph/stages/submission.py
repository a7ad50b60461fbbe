"""Writes ActivityNet's official submission files for the test split."""

from vidgraph.corpus.types import Corpus
from vidgraph.layout import Layout
from vidgraph.metrics.submissions import write_submission
from vidgraph.models.predictions import load_predictions


def run(dataset: str, variant: str, seed: int) -> None:
    layout = Layout(dataset)
    predictions = load_predictions(layout.predictions(variant, seed, "test"))
    write_submission(Corpus.load(layout.usable), predictions, layout.submission(variant, seed))
