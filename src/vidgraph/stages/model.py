"""Makes a model folder that stands alone, from trained weights and the run's extractors."""

from dataclasses import replace
from pathlib import Path

from vidgraph.features.network_folder import NetworkRecord
from vidgraph.io.files import atomic, link_tree
from vidgraph.layout import Layout
from vidgraph.settings.families import stages_read
from vidgraph.settings.recipe import DecodeSettings
from vidgraph.training.model_card import ExtractionRecipe, ModelCard


def run(
    dataset: str,
    variant: str,
    seed: int,
    trained_as: str,
    decode: DecodeSettings,
    extraction: ExtractionRecipe | None,
) -> None:
    layout = Layout(dataset)
    trained = layout.trained(trained_as, seed)
    card = ModelCard.load(trained)
    with atomic(layout.model(variant, seed)) as draft:
        link_tree(trained, draft)
        replace(card, recipe=replace(card.recipe, decode=decode), extraction=extraction).save(draft)
        if extraction is not None:
            _add_networks(layout, card, draft)


def _add_networks(layout: Layout, card: ModelCard, folder: Path) -> None:
    for stage in (stage for stage, width in card.widths.items() if width):
        record = NetworkRecord.load(layout.weights(stage))
        inside = Path("networks") / record.digest
        if not record.refetchable and not (folder / inside).exists():
            link_tree(record.folder, folder / inside)
        replace(record, folder=inside).save(folder / "networks" / f"{stage}.json")
    if "relation" in stages_read(card.recipe):
        link_tree(layout.network("relations"), folder / "networks" / "relations")
