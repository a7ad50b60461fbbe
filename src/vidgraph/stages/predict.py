"""Has one model describe the validation and test clips."""

from collections.abc import Iterator
from dataclasses import replace

from vidgraph.corpus.types import Clip, Corpus
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.layout import SCORED_SPLITS, Layout
from vidgraph.predictions import Prediction, example_clips, save_predictions
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.settings.families import stages_read
from vidgraph.stages.shared import open_store
from vidgraph.training.features import Features
from vidgraph.training.inference import Describer, batches_of
from vidgraph.training.model_folder import TrainedModel


def run(dataset: str, variant: str, seed: int, shards: tuple[str, ...], machine: Machine) -> None:
    layout = Layout(dataset)
    corpus = Corpus.load(layout.usable)
    device = choose_device(machine.device)
    model = TrainedModel.load(layout.model(variant, seed), device, trust_code=True)
    stores = {stage: open_store(layout, stage, shards) for stage in stages_read(model.recipe)}
    names = DetectorClasses.load(layout.classes).names if "regions" in stores else []
    features = Features(stores, model.recipe, model.card.min_region_score)
    describer = Describer(model, features, corpus, tuple(names))
    for split in SCORED_SPLITS:
        clips = corpus.split(split)
        examples = example_clips(clips)
        shown = {clip.id for clip in examples}
        said = dict(_predict(describer, examples, explain=seed == 0))
        said |= _predict(describer, [clip for clip in clips if clip.id not in shown], explain=False)
        path = layout.predictions(variant, seed, split)
        save_predictions(path, {clip.id: said[clip.id] for clip in clips})


def _predict(
    describer: Describer, clips: list[Clip], explain: bool
) -> Iterator[tuple[str, Prediction]]:
    by_id = {clip.id: clip for clip in clips}
    for ids in batches_of(list(by_id)):
        predictions = describer.describe(ids, explain)
        if describer.model.captioner.grounds:
            true = describer.true_sentences([by_id[id_] for id_ in ids])
            predictions = [
                replace(p, true_sentences=t) for p, t in zip(predictions, true, strict=True)
            ]
        yield from zip(ids, predictions, strict=True)
