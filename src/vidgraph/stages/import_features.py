"""Copies a shard's features out of a release."""

from vidgraph.corpus.source import CorpusSource
from vidgraph.features.importers.run import import_shard
from vidgraph.io.store_writer import StoreWriter
from vidgraph.layout import FEATURE_STAGES, Layout
from vidgraph.settings.data import ReleaseSettings, SamplingSettings
from vidgraph.stages.shard_clips import shard_clips
from vidgraph.stages.shared import record_failures, resumable


def run(
    dataset: str,
    source: CorpusSource,
    shard: str,
    shards: int,
    release: ReleaseSettings,
    sampling: SamplingSettings,
    regions: int,
    lineage: str,
) -> None:
    layout = Layout(dataset)
    corpus, clips = shard_clips(source, shard, shards)
    stores = {stage: resumable(layout.store(stage, shard), lineage) for stage in FEATURE_STAGES}
    import_shard(
        release,
        corpus,
        clips,
        lambda stage, settings, keys: StoreWriter(stores[stage], settings, keys),
        frames=sampling.frames,
        regions=regions,
        max_rows=sampling.max_rows,
    )
    record_failures(stores.values(), layout.failures(shard))
