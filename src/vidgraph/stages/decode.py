"""Checks a shard's videos, and indexes their frames' times."""

from vidgraph.corpus.types import Corpus
from vidgraph.layout import Layout
from vidgraph.settings.config import Machine
from vidgraph.stages.shared import resumable, shard_clips
from vidgraph.video.shards import decode_shard


def run(dataset: str, shard: str, shards: int, lineage: str, machine: Machine) -> None:
    layout = Layout(dataset)
    corpus = Corpus.load(layout.corpus)
    out = resumable(layout.store("index", shard), lineage)
    decode_shard(corpus, shard_clips(corpus, shard, shards), out, machine.decode_timeout)
