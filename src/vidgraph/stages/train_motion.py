"""Trains a small 3D network on the data set's actions."""

from vidgraph.corpus.types import Corpus
from vidgraph.features.motion.small import train_motion
from vidgraph.layout import Layout
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.settings.extractors import MotionSettings, NetworkTrainingSettings
from vidgraph.stages.shared import open_store


def run(
    dataset: str,
    shards: tuple[str, ...],
    settings: MotionSettings,
    training: NetworkTrainingSettings,
    machine: Machine,
) -> None:
    layout = Layout(dataset)
    corpus, frames = Corpus.load(layout.usable), open_store(layout, "frames", shards)
    folder = layout.network("motion")
    train_motion(corpus, frames, settings, training, folder, choose_device(machine.device))
