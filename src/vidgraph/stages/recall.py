"""Measures how many true boxes the proposals find, which is the ceiling on grounding."""

from vidgraph.corpus.types import Corpus
from vidgraph.layout import Layout
from vidgraph.metrics.recall import write_recall
from vidgraph.stages.shared import open_store


def run(dataset: str, shards: tuple[str, ...], min_score: float) -> None:
    layout = Layout(dataset)
    regions = open_store(layout, "regions", shards)
    write_recall(Corpus.load(layout.usable), regions, min_score, layout.recall)
