"""Checks a shard's videos, and indexes their frames' times."""

from vidgraph.corpus.source import CorpusSource
from vidgraph.layout import Layout
from vidgraph.settings.config import Machine
from vidgraph.stages.shard_clips import shard_clips
from vidgraph.stages.shared import resumable
from vidgraph.video.shards import decode_shard


def run(
    dataset: str, source: CorpusSource, shard: str, shards: int, lineage: str, machine: Machine
) -> None:
    layout = Layout(dataset)
    corpus, clips = shard_clips(source, shard, shards)
    out = resumable(layout.store("index", shard), lineage)
    decode_shard(corpus, clips, out, machine.decode_timeout)
