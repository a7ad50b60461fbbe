"""Where the manual says that a data set's results lie."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    dataset: str
    results: Path = Path("results")

    @property
    def root(self):
        return self.results / self.dataset

    def network(self, stage):
        return self.root / "networks" / stage

    def weights(self, stage):
        return self.root / "weights" / f"{stage}.json"

    def store(self, stage, shard):
        return self.root / "stores" / stage / f"{shard}.h5"
