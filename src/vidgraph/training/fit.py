"""Trains one recipe with one seed, and writes the trained folder."""

import logging
from pathlib import Path

import torch

from vidgraph.features.network_folder import NetworkRecord
from vidgraph.io.files import atomic, remove
from vidgraph.models.base import Data, Stores
from vidgraph.models.card import FAMILY_FILE, NETWORKS, History, ModelCard
from vidgraph.models.families import family_of, own_file
from vidgraph.models.inference import family_class
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.training.batches import Batches
from vidgraph.training.distributed import process_group
from vidgraph.training.loop import Saving, Training

log = logging.getLogger(__name__)


def fit(
    card: ModelCard, seed: int, data: Data, saving: Saving, machine: Machine, out: Path
) -> None:
    """Under torchrun every process calls this, and the first one writes `out`."""
    recipe, device = card.recipe, choose_device(machine.device)
    spec = family_of(recipe)
    data = data._replace(stores={stage: data.stores[stage] for stage in spec.reads(recipe)})
    with process_group(device) as leads:
        if origin := recipe.train.start_from:
            _compare_extractors(origin, data.stores)
        torch.manual_seed(seed)
        model = family_class(recipe).start_model(card, data)
        history = History([], 0, device.type)
        if spec.trains:
            history = Training(Batches(model, data, seed), device, saving, machine.compute).run()
    if leads:
        with atomic(out) as draft:
            model.model_card.save(draft)
            history.save(draft)
            model.save_model(draft)
            if file := own_file(recipe.family):
                (draft / FAMILY_FILE).write_bytes(file.read_bytes())
        remove(saving.folder)
        if history.epochs:
            log.info("Kept epoch %d, the best on the validation split.", history.best_epoch)


def _compare_extractors(origin: str, stores: Stores) -> None:
    for path in sorted(Path(origin).expanduser().glob(f"{NETWORKS}/*.json")):
        store = stores.get(path.stem)
        if store and store.settings.get("network") != NetworkRecord.load(path).digest:
            log.warning("%s learned from another %s network than this run's.", origin, path.stem)
