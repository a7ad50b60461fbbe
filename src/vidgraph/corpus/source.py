"""Where a run's corpus comes from. Planning and the jobs read it in the same way."""

from dataclasses import dataclass
from pathlib import Path

from vidgraph.corpus.read import read_corpus
from vidgraph.corpus.types import Corpus
from vidgraph.settings.data import DataSettings


@dataclass(frozen=True)
class CorpusSource:
    data: DataSettings
    need_videos: bool
    skip_missing: bool
    generated: Path | None = None  # The folder of a generated data set.

    def read(self) -> Corpus:
        if self.generated:
            return Corpus.load(self.generated / "corpus.json")
        return read_corpus(self.data, need_videos=self.need_videos, skip_missing=self.skip_missing)
