"""Corrects for hubness: some pictures score well for almost any query, and so crowd out others.

A moment's bias is its mean cosine with the reference queries that fit it best, as in nearest
neighbour normalisation. The queries are model-written, to cover common footage. Biases are
stored, so a change here holds only for the videos that are embedded after it.
"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidgraph.captioning.search.index import Index, PartWriter
from vidgraph.io.files import digest
from vidgraph.video.index import Span

if TYPE_CHECKING:
    from vidgraph.captioning.judge import Judge

log = logging.getLogger(__name__)
QUERIES = Path(__file__).with_name("reference_queries.txt").read_text("utf-8").splitlines()
NEAREST = 32  # Chosen on validation clips.


def reference_vectors(index: Index, judge: "Judge", writer: PartWriter) -> np.ndarray:
    """Return the [query, dim] embeddings. The index keeps them, as if they were one video's."""
    if (key := digest(QUERIES)) in index:
        return index.vectors(key)
    log.info("Embedding %d reference queries, which is done only once.", len(QUERIES))
    vectors = np.array([judge.embed_caption(query).cpu().numpy() for query in QUERIES])
    for number, vector in enumerate(vectors):
        writer.add(key, number, len(vectors), Span(0, 0), vector)
    return vectors


def bias(vector: np.ndarray, references: np.ndarray) -> float:
    """Return what is taken from the cosines of a moment with this [dim] embedding."""
    return float(np.sort(references @ vector)[-NEAREST:].mean())
