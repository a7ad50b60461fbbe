"""Reads a data set's annotations, and finds its videos."""

import logging

from vidgraph.corpus.read import read_corpus
from vidgraph.corpus.types import SPLITS, Corpus
from vidgraph.layout import Layout
from vidgraph.settings.data import DataSettings

log = logging.getLogger(__name__)


def run(dataset: str, data: DataSettings, need_videos: bool, skip_missing: bool) -> None:
    layout = Layout(dataset)
    if data.kind == "shapes":
        corpus = Corpus.load(layout.generated / "corpus.json")
    else:
        corpus = read_corpus(data, need_videos=need_videos, skip_missing=skip_missing)
    corpus.save(layout.corpus)
    counts = ", ".join(f"{len(corpus.split(split)):,} {split}" for split in SPLITS)
    log.info("Clips: %s. Read from %s", counts, corpus.source)
