"""A data set's clips and shards. Its annotations and folders are read here alone, once."""

import json
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from vidgraph.cache import keys
from vidgraph.cache.file_hashes import FileHashes
from vidgraph.cache.file_keys import FileKeys
from vidgraph.cache.pool import Pool, shard_of
from vidgraph.corpus.read import read_corpus, require_splits
from vidgraph.corpus.readers import READERS
from vidgraph.corpus.shapes import BOX_FRAMES, video_names
from vidgraph.corpus.splits import split_corpus
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.features.importers import detector_layers, release_hash
from vidgraph.project.load import Dataset
from vidgraph.workflow.params import Annotations, Shard


class DataPlan:
    def __init__(
        self, dataset: Dataset, results: Path, hashes: FileHashes, records: bool = False
    ) -> None:
        """`records` lets it save the split that it makes, which a dry run must not."""
        self.records = records
        self.earlier_splits: dict[str, str] = {}  # By video, for a data set that has no record.
        self.dataset, self.name, self.config = dataset, dataset.name, dataset.config
        self.root, self.hashes = results / self.name, hashes
        self.kept = self.root / "kept"
        self.generated = READERS[self.config.data.kind].generated
        self.submits = READERS[self.config.data.kind].submits
        self.imported = self.config.release.kind is not None

    @cached_property
    def file_keys(self) -> FileKeys:
        return FileKeys(self.hashes, self.kept)

    @cached_property
    def corpus(self) -> Corpus:
        """Reads the annotations. Of generated clips, only the names are known."""
        if self.generated:
            names, videos = video_names(self.config.shapes), self.root / "generated" / "videos"
            clips = tuple(Clip(name, name, "", ()) for name in names)
            files = {name: str(videos / f"{name}.mp4") for name in names}
            return Corpus(clips, "", box_frames=BOX_FRAMES, files=files)
        skip = self.config.on_bad_video == "skip"
        corpus = read_corpus(
            self.config.data, need_videos=not self.imported, skip_missing=skip, hashes=self.hashes
        )
        hashes = self.hashes.of_videos(corpus.files.values())
        return split_corpus(corpus, hashes, self.root, self.records, self.earlier_splits)

    @cached_property
    def annotations(self) -> Annotations | None:
        return None if self.generated else Annotations(json.dumps(self.corpus, default=vars))

    @cached_property
    def has_boxes(self) -> bool:
        return self.generated or self.corpus.has_boxes

    @cached_property
    def release(self) -> str | None:
        return release_hash(self.config.release, self.hashes) if self.imported else None

    @cached_property
    def release_weights(self) -> str | None:
        files = detector_layers(self.config.release) if self.imported else []
        return self.hashes.of_whole(*map(str, files)) if files else None

    @cached_property
    def shards(self) -> dict[str, Shard]:
        return self.shards_of(self.config.shards)

    def shards_of(self, count: int) -> dict[str, Shard]:
        """Returns those of `count` shards that hold a video."""
        files, by_shard = self.corpus.files, defaultdict(list)
        hashes = {} if self.generated else self.hashes.of_videos(files.values())
        for clip in self.corpus.clips:
            bare = Clip(clip.id, clip.video, "", (), clip.start, clip.end)
            by_shard[shard_of(clip.video, count)].append(bare)
        shards = {}
        for name, clips in sorted(by_shard.items()):
            own = {clip.video: files[clip.video] for clip in clips if clip.video in files}
            known = {v: self.file_keys.of_content(v, hashes[p]) for v, p in own.items() if hashes}
            shards[name] = Shard(tuple(clips), own, known)
        return shards

    def shard(self, name: str) -> Shard:
        if name not in self.shards:
            raise VidgraphError(
                f"{self.name} has no shard {name}. Ask for one of: {', '.join(self.shards)}."
            )
        return self.shards[name]

    def scored_clips(self, shard: str) -> Shard:
        """Returns the clips outside the training split, or all if they are yet to be generated."""
        whole = self.shard(shard)
        training = {clip.id for clip in self.corpus.split("train")}
        return Shard(tuple(clip for clip in whole.clips if clip.id not in training), {}, {})

    def pool(self, store: str, shard: str | None = None) -> Pool:
        part = f"{shard}of{self.config.shards}" if shard else Pool.shard
        return Pool(self.kept / store, part)

    @property
    def generated_key(self) -> str:
        return keys.generated_key(self.config.shapes)

    def require_splits(self, *splits: str) -> None:
        """Refuses data that lacks one of these splits. Generated clips have them all."""
        if not self.generated:
            require_splits(self.corpus, self.config.data, splits)

    def check_box_frames(self) -> None:
        drawn, sampled = self.corpus.box_frames, self.config.sampling.frames
        if self.has_boxes and drawn not in (None, sampled):
            raise VidgraphError(
                f"The boxes of {self.name} are drawn on {drawn} frames per clip, but {sampled} are "
                f"sampled. Set `sampling.frames` to {drawn}."
            )
