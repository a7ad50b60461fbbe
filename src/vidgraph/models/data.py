"""What a model reads: a corpus and its stores. Imports neither torch nor h5py."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vidgraph.corpus.types import Corpus
from vidgraph.weights.network_folder import NetworkRecord

if TYPE_CHECKING:
    from vidgraph.cache.store import Store
    from vidgraph.features.detector_classes import DetectorClasses

Stores = Mapping[str, "Store"]  # Those that a model reads, by stage.
BATCH_CLIPS = 32  # That a run decodes at once, for validation or predictions.


class Data(NamedTuple):
    """A corpus, and what was extracted from it."""

    corpus: Corpus
    stores: Stores
    classes: "DetectorClasses | None" = None
    networks: Mapping[str, NetworkRecord] = {}  # By stage, where a captioner is part of one.

    def only(self, stages: Iterable[str]) -> "Data":
        """Drop the other stores, since a model reads every store that it is given."""
        return self._replace(stores={stage: self.stores[stage] for stage in stages})


class InMemory(dict[str, dict[str, np.ndarray]]):
    """Arrays by clip id, with the methods of a store."""

    def shape(self, clip: str, name: str) -> tuple[int, ...]:
        return self[clip][name].shape

    def read(self, clip: str, name: str) -> np.ndarray:
        return self[clip][name]

    def stack(self, clips: list[str], name: str) -> np.ndarray:
        """Return [clip, longest, ...], padded with zeros."""
        arrays = [self.read(clip, name) for clip in clips]
        batch = np.zeros((len(clips), *max(array.shape for array in arrays)), arrays[0].dtype)
        for slot, array in zip(batch, arrays, strict=True):
            slot[: len(array)] = array
        return batch
