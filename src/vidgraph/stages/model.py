"""Makes a model folder that stands alone, from trained weights and the run's extractors."""

from vidgraph.layout import FEATURE_STAGES, Layout
from vidgraph.models.card import ExtractionRecipe, ModelCard, assemble
from vidgraph.models.families import stages_read
from vidgraph.models.settings import DecodeSettings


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
    read = stages_read(ModelCard.load(trained).recipe)
    networks = {stage: layout.weights(stage) for stage in read if stage in FEATURE_STAGES}
    relations = layout.network("relations") if "relation" in read else None
    assemble(trained, decode, extraction, networks, relations, layout.model(variant, seed))
