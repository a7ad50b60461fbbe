"""Reads a data set's annotations, and finds its videos."""

import logging

from vidgraph.corpus.source import CorpusSource
from vidgraph.corpus.types import SPLITS
from vidgraph.layout import Layout

log = logging.getLogger(__name__)


def run(dataset: str, source: CorpusSource) -> None:
    corpus = source.read()
    corpus.save(Layout(dataset).corpus)
    counts = ", ".join(f"{len(corpus.split(split)):,} {split}" for split in SPLITS)
    log.info("Clips: %s. Read from %s", counts, corpus.source)
