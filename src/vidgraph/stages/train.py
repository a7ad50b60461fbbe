"""Trains one variant with one seed."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from vidgraph.corpus.types import Corpus
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.features.network_folder import NetworkRecord, folder_digest
from vidgraph.io.files import atomic, digest, remove
from vidgraph.io.store import Store
from vidgraph.kept_training import KeptTraining
from vidgraph.layout import Layout
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.settings.families import own_file, stages_read
from vidgraph.settings.recipe import Recipe
from vidgraph.stages.shared import open_store
from vidgraph.training.batches import Batches
from vidgraph.training.features import Features
from vidgraph.training.loop import Saving, Training
from vidgraph.training.model_card import FAMILY_FILE
from vidgraph.training.model_folder import TrainedModel, save_weights
from vidgraph.training.sentences import training_sentences
from vidgraph.training.start import start_model

log = logging.getLogger(__name__)


def run(
    dataset: str,
    variant: str,
    seed: int,
    shards: tuple[str, ...],
    recipe: Recipe,
    min_score: float,
    identity: str,
    machine: Machine,
) -> None:
    layout, device = Layout(dataset), choose_device(machine.device)
    corpus = Corpus.load(layout.usable)
    stores = {stage: open_store(layout, stage, shards) for stage in stages_read(recipe)}
    kept = KeptTraining(layout, variant, seed, _key(identity, recipe, corpus, stores))
    saving = Saving(layout.checkpoints(variant, seed), kept.key, machine.checkpoint_seconds)
    with _process_group(device) as leads:
        if _agreed(leads and kept.restore()):
            log.info("These settings and data were trained before. Delete the model to repeat it.")
            return
        features = Features(stores, recipe, min_score)
        detector = DetectorClasses.load(layout.classes) if "regions" in stores else None
        _compare_extractors(recipe, stores)
        torch.manual_seed(seed)
        card, captioner = start_model(recipe, corpus, features, min_score, detector)
        batches = Batches(training_sentences(corpus, card, features), features, recipe.train, seed)
        model = TrainedModel(captioner.to(device), card, device)
        training = Training(model, batches, corpus.split("val"), saving, machine.compute)
        weights, history = training.run()
    if leads:
        with atomic(layout.trained(variant, seed)) as draft:
            card.save(draft)
            history.save(draft)
            save_weights(weights, draft)
            if file := own_file(recipe.family):
                (draft / FAMILY_FILE).write_bytes(file.read_bytes())
        kept.keep()
        remove(saving.folder)
        log.info("Kept epoch %d, the best on the validation split.", history.best_epoch)


def _key(identity: str, recipe: Recipe, corpus: Corpus, stores: dict[str, Store]) -> str:
    """All that the weights depend on, and no path or date."""
    features = [
        [store.settings, [store.key(c.id) for c in corpus.clips]] for store in stores.values()
    ]
    annotations = repr((corpus.clips, corpus.classes, corpus.box_width))
    origin = recipe.train.start_from and folder_digest(Path(recipe.train.start_from).expanduser())
    return digest([identity, annotations, features, origin])


def _compare_extractors(recipe: Recipe, stores: dict[str, Store]) -> None:
    if origin := recipe.train.start_from:
        for path in sorted(Path(origin).expanduser().glob("networks/*.json")):
            store = stores.get(path.stem)
            if store and store.settings.get("network") != NetworkRecord.load(path).digest:
                log.warning(
                    "%s learned from another %s network than this run's.", origin, path.stem
                )


def _agreed(answer: bool) -> bool:
    """The leading process's answer."""
    answers = [answer]
    if dist.is_initialized():
        dist.broadcast_object_list(answers)
    return answers[0]


@contextmanager
def _process_group(device: torch.device) -> Iterator[bool]:
    """Joins torchrun's other processes, if any. Yields whether this one writes the result."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield True
        return
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(hours=1))
    try:
        yield dist.get_rank() == 0
    finally:
        dist.destroy_process_group()
