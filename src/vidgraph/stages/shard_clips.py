"""A shard's clips, read from the annotations themselves.

Were corpus.json its input, one new caption would rerun every shard. Snakemake's `ancient` is no way
out: it hides a job's own reasons to rerun whenever the job before it reruns.
"""

import logging

from vidgraph.corpus.source import CorpusSource
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.layout import shard_of


def shard_clips(source: CorpusSource, shard: str, shards: int) -> tuple[Corpus, list[Clip]]:
    logging.getLogger("vidgraph.corpus").setLevel(logging.ERROR)  # The corpus job warns, once.
    corpus = source.read()
    return corpus, [clip for clip in corpus.clips if shard_of(clip.video, shards) == shard]
