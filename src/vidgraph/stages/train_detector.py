"""Trains a small Faster R-CNN on the data set's boxes."""

from vidgraph.corpus.types import Corpus
from vidgraph.features.regions.training import train_detector
from vidgraph.layout import Layout
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.settings.extractors import NetworkTrainingSettings, RegionSettings
from vidgraph.stages.shared import open_store


def run(
    dataset: str,
    shards: tuple[str, ...],
    settings: RegionSettings,
    training: NetworkTrainingSettings,
    machine: Machine,
) -> None:
    layout = Layout(dataset)
    corpus, frames = Corpus.load(layout.usable), open_store(layout, "frames", shards)
    folder = layout.network("regions")
    train_detector(corpus, frames, settings, training, folder, choose_device(machine.device))
