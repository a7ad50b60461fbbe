"""The model families, by name, and what each reads. Planning asks here, without torch."""

from pathlib import Path

from vidgraph.settings.recipe import Recipe

FAMILIES = {
    "dlsg": "vidgraph.models.dlsg.model:DLSG",
    "hast": "vidgraph.models.hast.model:HAST",
    "zhou-gvd": "vidgraph.models.baselines.zhou_gvd:ZhouGVD",
    "temporal-attention": "vidgraph.models.baselines.temporal_attention:TemporalAttention",
    "masked-transformer": "vidgraph.models.baselines.masked_transformer:MaskedTransformer",
}


def own_file(family: str) -> Path | None:
    """The file of a family that is written as `file.py:Class`."""
    file = family.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def stages_read(recipe: Recipe) -> tuple[str, ...]:
    """The stores that a model's batches come from."""
    temporal = ("appearance", "motion")
    if recipe.family in ("temporal-attention", "masked-transformer"):
        return temporal
    if recipe.family == "dlsg":
        return (*temporal, "regions") if recipe.model.conditional_graph else temporal
    if recipe.family == "zhou-gvd" or recipe.graph.initial is None:
        return (*temporal, "regions")
    return (*temporal, "regions", recipe.graph.initial)
