"""Stores the frames of a shard that the networks read."""

from vidgraph.corpus.source import CorpusSource
from vidgraph.io.files import remove
from vidgraph.layout import Layout
from vidgraph.settings.config import Machine
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.stages.shard_clips import shard_clips
from vidgraph.stages.shared import record_failures, resumable, resume_folder
from vidgraph.video.shards import sample_shard


def run(
    dataset: str,
    source: CorpusSource,
    shard: str,
    shards: int,
    sampling: SamplingSettings,
    motion_run: MotionRun,
    lineage: str,
    machine: Machine,
) -> None:
    layout = Layout(dataset)
    corpus, clips = shard_clips(source, shard, shards)
    index = layout.store("index", shard)
    out = resumable(layout.store("frames", shard), lineage)
    sample_shard(corpus, clips, index, out, sampling, motion_run, machine.decode_timeout)
    record_failures([out], layout.failures(shard))
    if not machine.keep_frames:
        remove(resume_folder(out))  # Its link would keep the frames on the disk.
