"""Has one model describe the validation and test clips."""

from vidgraph.corpus.types import Corpus
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.layout import Layout
from vidgraph.models.card import ModelCard
from vidgraph.models.families import stages_read
from vidgraph.models.inference import predict
from vidgraph.models.predictions import save_predictions
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.stages.shared import open_store


def run(dataset: str, variant: str, seed: int, shards: tuple[str, ...], machine: Machine) -> None:
    layout = Layout(dataset)
    corpus = Corpus.load(layout.usable)
    model = layout.model(variant, seed)
    read = stages_read(ModelCard.load(model).recipe)
    stores = {stage: open_store(layout, stage, shards) for stage in read}
    classes = DetectorClasses.load(layout.classes) if "regions" in stores else None
    said = predict(model, corpus, stores, classes, choose_device(machine.device), explain=seed == 0)
    for split, predictions in said.items():
        save_predictions(layout.predictions(variant, seed, split), predictions)
