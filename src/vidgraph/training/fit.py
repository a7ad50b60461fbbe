"""Trains one recipe with one seed, and writes the trained folder."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from vidgraph.corpus.types import Corpus
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.features.network_folder import NetworkRecord
from vidgraph.io.files import atomic, remove
from vidgraph.io.store import Store
from vidgraph.models.batches import Features
from vidgraph.models.card import FAMILY_FILE, History
from vidgraph.models.families import family_of, own_file
from vidgraph.models.inference import TrainedModel, copy_of_weights, save_weights
from vidgraph.models.sentences import training_sentences
from vidgraph.models.settings import BaseRecipe
from vidgraph.models.start import start_model
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.training.batches import Batches
from vidgraph.training.loop import Saving, Training

log = logging.getLogger(__name__)


def fit(
    recipe: BaseRecipe,
    seed: int,
    corpus: Corpus,
    stores: Mapping[str, Store],
    classes: DetectorClasses | None,
    min_score: float,
    saving: Saving,
    machine: Machine,
    out: Path,
) -> None:
    """Under torchrun every process calls this, and the first one writes `out`."""
    device = choose_device(machine.device)
    with _process_group(device) as leads:
        _compare_extractors(recipe, stores)
        torch.manual_seed(seed)
        features = Features(stores, recipe, min_score)
        card, captioner = start_model(recipe, corpus, features, min_score, classes)
        weights, history = copy_of_weights(captioner), History([], 0, device.type)
        if family_of(recipe).trains:
            batches = Batches(
                training_sentences(corpus, card, features), features, recipe.train, seed
            )
            model = TrainedModel(captioner.to(device), card, device)
            weights, history = Training(
                model, batches, corpus.split("val"), saving, machine.compute
            ).run()
    if leads:
        with atomic(out) as draft:
            card.save(draft)
            history.save(draft)
            save_weights(weights, draft)
            if file := own_file(recipe.family):
                (draft / FAMILY_FILE).write_bytes(file.read_bytes())
        remove(saving.folder)
        if history.epochs:
            log.info("Kept epoch %d, the best on the validation split.", history.best_epoch)


def _compare_extractors(recipe: BaseRecipe, stores: Mapping[str, Store]) -> None:
    if origin := recipe.train.start_from:
        for path in sorted(Path(origin).expanduser().glob("networks/*.json")):
            store = stores.get(path.stem)
            if store and store.settings.get("network") != NetworkRecord.load(path).digest:
                log.warning(
                    "%s learned from another %s network than this run's.", origin, path.stem
                )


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
