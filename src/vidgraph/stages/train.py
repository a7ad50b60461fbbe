"""Trains one variant with one seed."""

import logging
import os
from pathlib import Path

from vidgraph.corpus.types import Corpus
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.features.network_folder import folder_digest
from vidgraph.io.files import digest
from vidgraph.io.store import Store
from vidgraph.kept_training import KeptTraining
from vidgraph.layout import Layout
from vidgraph.models.families import build_recipe, stages_read
from vidgraph.models.recipe import Recipe
from vidgraph.settings.config import Machine
from vidgraph.settings.fields import plain
from vidgraph.stages.shared import open_store
from vidgraph.training.fit import fit
from vidgraph.training.loop import Saving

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
    layout, recipe = Layout(dataset), build_recipe(plain(recipe))
    corpus = Corpus.load(layout.usable)
    stores = {stage: open_store(layout, stage, shards) for stage in stages_read(recipe)}
    kept = KeptTraining(layout, variant, seed, _key(identity, recipe, corpus, stores))
    saving = Saving(layout.checkpoints(variant, seed), kept.key, machine.checkpoint_seconds)
    if kept.restore():
        log.info("These settings and data were trained before. Delete the model to repeat it.")
        return
    classes = DetectorClasses.load(layout.classes) if "regions" in stores else None
    out = layout.trained(variant, seed)
    fit(recipe, seed, corpus, stores, classes, min_score, saving, machine, out)
    if os.environ.get("RANK", "0") == "0":
        kept.keep()


def _key(identity: str, recipe: Recipe, corpus: Corpus, stores: dict[str, Store]) -> str:
    """All that the weights depend on, and no path or date."""
    features = [
        [store.settings, [store.key(c.id) for c in corpus.clips]] for store in stores.values()
    ]
    annotations = repr((corpus.clips, corpus.classes, corpus.box_width))
    origin = recipe.train.start_from and folder_digest(Path(recipe.train.start_from).expanduser())
    return digest([identity, annotations, features, origin])
