"""Where every result lies. The rules and the stages both ask here."""

import zlib
from dataclasses import dataclass
from pathlib import Path

RESULTS = Path("results")
SCORED_SPLITS = ("val", "test")
FEATURE_STAGES = ("regions", "appearance", "motion")


def shard_of(video: str, shards: int) -> str:
    """By hash, so that a new video touches one shard."""
    return f"{zlib.crc32(video.encode(errors='surrogateescape')) % shards:03d}"


@dataclass(frozen=True)
class Layout:
    """The files of one data set. Arguments may be Snakemake wildcards."""

    dataset: str
    results: Path = RESULTS

    @property
    def root(self) -> Path:
        return self.results / self.dataset

    @property
    def generated(self) -> Path:
        return self.root / "generated"

    @property
    def corpus(self) -> Path:
        return self.root / "corpus.json"

    @property
    def usable(self) -> Path:
        """The corpus, less the clips that could not be decoded or imported."""
        return self.root / "usable.json"

    @property
    def recall(self) -> Path:
        return self.root / "proposal-recall.json"

    @property
    def scores(self) -> Path:
        return self.root / "scores.json"

    @property
    def spice(self) -> Path:
        return self.root / "spice-jars.json"

    @property
    def classes(self) -> Path:
        """The classes of the detector that made the regions."""
        return self.root / "detector-classes"

    def network(self, stage: str) -> Path:
        """A network that this run trains: regions, motion or relations."""
        return self.root / "networks" / stage

    def weights(self, stage: str) -> Path:
        return self.root / "weights" / f"{stage}.json"

    def store(self, stage: str, shard: str) -> Path:
        """Stages: index, frames, regions, appearance, motion, knn, relation."""
        return self.root / "stores" / stage / f"{shard}.h5"

    def failures(self, shard: str) -> Path:
        """The clips of a shard that could not be decoded or imported, with the reasons."""
        return self.root / "stores" / "failures" / f"{shard}.json"

    def trained(self, variant: str, seed: int | str) -> Path:
        """Weights, before the decoding settings and the extractors make them a model folder."""
        return self.root / "trained" / variant / f"seed{seed}"

    def model(self, variant: str, seed: int | str) -> Path:
        return self.root / "models" / variant / f"seed{seed}"

    def checkpoints(self, variant: str, seed: int | str) -> Path:
        return self.root / "checkpoints" / variant / f"seed{seed}"

    def predictions(self, variant: str, seed: int | str, split: str) -> Path:
        return self.root / "predictions" / variant / f"seed{seed}" / f"{split}.json"

    def submission(self, variant: str, seed: int | str) -> Path:
        return self.root / "submissions" / variant / f"seed{seed}"
