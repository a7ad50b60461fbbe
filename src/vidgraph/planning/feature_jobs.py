"""The jobs from a data set's files to its features and graphs. Each method is a rule's."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from vidgraph.bundle import PACKAGE
from vidgraph.corpus.read import require_splits
from vidgraph.corpus.shapes.names import BOX_FRAMES, video_names
from vidgraph.corpus.source import CorpusSource
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import run_of
from vidgraph.features.importers.release_files import release_fingerprint
from vidgraph.io.files import digest
from vidgraph.layout import Layout, shard_of
from vidgraph.planning.code_digest import code_digest
from vidgraph.planning.fingerprints import fingerprints, local_digest
from vidgraph.planning.job import Job, stage_code
from vidgraph.project.load import Dataset
from vidgraph.settings.fields import plain


class FeatureJobs:
    def __init__(self, dataset: Dataset) -> None:
        self.name, self.config, self.layout = dataset.name, dataset.config, Layout(dataset.name)
        self.generated = self.config.data.kind == "shapes"
        self.imported = self.config.release.kind is not None
        skip = self.config.on_bad_video == "skip"
        folder = self.layout.generated if self.generated else None
        self._source = CorpusSource(self.config.data, not self.imported, skip, folder)
        self.motion_run = run_of(self.config.motion)

    @cached_property
    def annotations(self) -> Corpus:
        """Read while planning, so that bad data stops the run before any job starts."""
        return self._source.read()

    @property
    def source(self) -> CorpusSource:
        """Allowing skips changes no job unless something is skipped."""
        skipped = not self.generated and bool(self.annotations.left_out)
        return replace(self._source, skip_missing=skipped)

    @cached_property
    def _clips(self) -> dict[str, list[Clip]]:
        by_shard = defaultdict(list)
        for clip in self.annotations.clips:
            by_shard[shard_of(clip.video, self.config.shards)].append(clip)
        return by_shard

    @cached_property
    def shards(self) -> list[str]:
        """Those that hold a video."""
        if self.generated:
            return sorted(
                {shard_of(v, self.config.shards) for v in video_names(self.config.shapes)}
            )
        return sorted(self._clips)

    @cached_property
    def has_boxes(self) -> bool:
        return self.generated or self.annotations.has_boxes

    @cached_property
    def release(self) -> str:
        return release_fingerprint(self.config.release)

    def stores(self, *stages: str) -> list[Path]:
        return [self.layout.store(stage, shard) for stage in stages for shard in self.shards]

    def lineage(self, stage: str) -> str:
        """The code behind a store, which the keys of its entries don't cover."""
        if stage in ("knn", "relation"):
            return digest([stage_code(stage), self.lineage("regions")])
        if self.imported:
            return digest([code_digest(PACKAGE / "features/importers/run.py"), self.release])
        files = ["video/shards.py"] + (
            [] if stage in ("index", "frames") else ["features/shards.py"]
        )
        return code_digest(*(PACKAGE / file for file in files))

    def generate(self) -> Job:
        return Job("generate", {"dataset": self.name, "shapes": self.config.shapes})

    def corpus(self) -> Job:
        arguments = {"dataset": self.name, "source": self.source}
        if self.generated:
            return Job("corpus", arguments, [self.layout.generated])
        return Job("corpus", arguments, depends=digest(repr(self.annotations)))

    def _shard_job(self, stage: str, shard: str, store: str, **arguments: object) -> Job:
        """It reruns for its own clips and videos only, not for every change to the corpus."""
        arguments |= {"dataset": self.name, "source": self.source, "lineage": self.lineage(store)}
        job = Job(stage, arguments | {"shard": shard, "shards": self.config.shards})
        if self.generated:
            return replace(job, inputs=[self.layout.generated])
        clips = self._clips[shard]
        files = [] if self.imported else [self.annotations.files[clip.video] for clip in clips]
        spans = [[clip.id, clip.video, clip.start, clip.end] for clip in clips]
        content = [sorted(spans, key=str), sorted(fingerprints(sorted(set(files))).items())]
        return replace(job, depends=digest(content))

    def decode(self, shard: str) -> Job:
        return self._shard_job("decode", shard, "index")

    def sample(self, shard: str) -> Job:
        job = self._shard_job(
            "sample", shard, "frames", sampling=self.config.sampling, motion_run=self.motion_run
        )
        return replace(job, inputs=[*job.inputs, self.layout.store("index", shard)])

    def import_features(self, shard: str) -> Job:
        sizes = {"sampling": self.config.sampling, "regions": self.config.regions.count}
        return self._shard_job(
            "import_features", shard, "regions", release=self.config.release, **sizes
        )

    def screen(self) -> Job:
        arguments = {
            "dataset": self.name,
            "shards": self.shards,
            "skip": self.config.on_bad_video == "skip",
        }
        return Job(
            "screen", arguments, [self.layout.corpus, *map(self.layout.failures, self.shards)]
        )

    def fetch(self, stage: str) -> Job:
        section = getattr(self.config, stage)
        arguments = {"dataset": self.name, "stage": stage, "settings": plain(section)}
        if section.extractor == "trained":
            network = self.layout.network("motion" if stage == "motion" else "regions")
            return Job("weights", arguments, [network])
        files = (section.model, section.weights, getattr(section, "class_names", None))
        return Job("weights", arguments, depends=local_digest(*files))

    def _train_network(self, stage: str, **settings: object) -> Job:
        arguments = {"dataset": self.name, "shards": self.shards} | settings
        return Job(stage, arguments, [self.layout.usable, *self.stores("frames")])

    def train_detector(self) -> Job:
        self.check_box_frames()
        training = self.config.detector_training
        return self._train_network(
            "train_detector", settings=self.config.regions, training=training
        )

    def train_motion(self) -> Job:
        training = self.config.motion_training
        return self._train_network("train_motion", settings=self.config.motion, training=training)

    def _extract(self, stage: str, shard: str) -> Job:
        arguments = {"dataset": self.name, "stage": stage, "shard": shard}
        inputs = [self.layout.weights(stage), self.layout.store("frames", shard)]
        return Job("extract", arguments | {"lineage": self.lineage(stage)}, inputs)

    def regions(self, shard: str) -> Job:
        return self._extract("regions", shard)

    def appearance(self, shard: str) -> Job:
        return self._extract("appearance", shard)

    def motion(self, shard: str) -> Job:
        return self._extract("motion", shard)

    def classes(self) -> Job:
        if self.imported:
            arguments = {"dataset": self.name, "release": self.config.release}
            return Job("import_classes", arguments, depends=self.release)
        return Job("classes", {"dataset": self.name}, [self.layout.weights("regions")])

    def recall(self) -> Job:
        arguments = {"shards": self.shards, "min_score": self.config.min_region_score}
        inputs = [self.layout.usable, *self.stores("regions")]
        return Job("recall", {"dataset": self.name} | arguments, inputs)

    def _graph(self, stage: str, shard: str, *inputs: Path) -> Job:
        arguments = {
            "dataset": self.name,
            "shard": shard,
            "kept": self.config.kept_neighbours,
            "min_score": self.config.min_region_score,
            "lineage": self.lineage(stage),
        }
        return Job(stage, arguments, [self.layout.store("regions", shard), *inputs])

    def knn(self, shard: str) -> Job:
        return self._graph("knn", shard)

    def relation(self, shard: str) -> Job:
        return self._graph("relation", shard, self.layout.network("relations"))

    def train_relations(self) -> Job:
        self._check_relations()
        settings, inputs = self.config.relations, [self.layout.weights("regions")]
        if self.generated:
            settings = replace(settings, folder=str(self.layout.generated / "relations"))
            inputs.append(self.layout.generated)
        labels = None if self.generated else local_digest(str(self._relationships()))
        lineage = stage_code("train_relations")
        arguments = {"dataset": self.name, "settings": settings, "lineage": lineage}
        return Job("train_relations", arguments, inputs, depends=labels)

    def _relationships(self) -> Path:
        return Path(self.config.relations.folder).expanduser() / "relationships.json"

    def check_splits(self) -> None:
        if not self.generated:
            require_splits(self.annotations, self.config.data)

    def check_box_frames(self) -> None:
        drawn = BOX_FRAMES if self.generated else self.annotations.box_frames
        if self.has_boxes and drawn not in (None, self.config.sampling.frames):
            raise VidgraphError(
                f"The boxes of {self.name} are drawn on {drawn} frames a clip, but "
                f"{self.config.sampling.frames} are sampled. Set `sampling.frames` to {drawn}."
            )

    def _check_relations(self) -> None:
        if not self.generated and not self._relationships().is_file():
            raise VidgraphError(
                f"The relation graph needs Visual Genome, but there is no {self._relationships()}. "
                "Set `relations.folder`, or list the other variants under `run`."
            )
