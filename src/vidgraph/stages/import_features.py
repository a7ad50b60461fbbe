"""Copies a shard's features out of a release."""

from vidgraph.corpus.types import Corpus
from vidgraph.features.importers.run import import_shard
from vidgraph.layout import FEATURE_STAGES, Layout
from vidgraph.settings.data import ReleaseSettings, SamplingSettings
from vidgraph.stages.shared import record_failures, resumable, shard_clips


def run(
    dataset: str,
    shard: str,
    shards: int,
    release: ReleaseSettings,
    sampling: SamplingSettings,
    regions: int,
    lineage: str,
) -> None:
    layout = Layout(dataset)
    corpus = Corpus.load(layout.corpus)
    stores = {stage: resumable(layout.store(stage, shard), lineage) for stage in FEATURE_STAGES}
    clips = shard_clips(corpus, shard, shards)
    import_shard(
        release,
        corpus,
        clips,
        stores,
        frames=sampling.frames,
        regions=regions,
        max_rows=sampling.max_rows,
    )
    record_failures(stores.values(), layout.failures(shard))
