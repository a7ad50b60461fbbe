"""The defaults that releases have changed, and which of them a data set's results depend on."""

from typing import Any, NamedTuple

from vidgraph.migrate.origin import Origin
from vidgraph.project.load import Dataset
from vidgraph.settings.yaml_file import Written


class Change(NamedTuple):
    layout: int  # The first with the new default.
    preset: str | None  # None for a paper's own default.
    place: str  # It starts with the paper's name.
    old: Any

    @property
    def paper(self) -> str:
        return self.place.partition(".")[0]


_HAST_RATE = Change(2, "laptop", "hast.train.learning_rate", 0.002)
_TWO_FRAMES = Change(4, "finetune", "sampling.frames", 2)  # Of any paper, and only with Qwen.
CHANGES = (
    _HAST_RATE,
    Change(2, "laptop", "hast.text.word_prior", False),
    Change(2, "laptop", "hast.train.min_steps", 0),
    Change(2, "laptop", "dlsg.train.min_steps", 0),
    Change(2, "own-videos", "hast.train.min_steps", 0),
    Change(2, "own-videos", "dlsg.train.min_steps", 0),
    Change(4, None, "dlsg.model.normalise_regions", False),
    Change(4, None, "dlsg.model.scale_aggregation", True),
    Change(5, None, "dlsg.model.standardise_features", False),
)


def legacy_defaults(dataset: Dataset, origin: Origin) -> dict[str, Any]:
    """Returns the old value of each changed default, for the papers that had begun to train."""
    names: dict[str, list[str]] = {change.paper: [] for change in CHANGES}
    for name, variant in dataset.variants.items():
        names.setdefault(variant.paper, []).extend([name, variant.recipe.family])
    changes = [c for c in CHANGES if origin.first_layout(names[c.paper]) < c.layout]
    if origin.kept_rate:
        changes.append(_HAST_RATE)
    if origin.found < _TWO_FRAMES.layout and _has_other_default_frames(dataset):
        changes.append(_TWO_FRAMES)  # Tokens are costly too, so no training need have begun.
    layers = [Written(layer, layer["preset"]) for layer in dataset.presets if "preset" in layer]
    set_by = {place: layer.source for layer in layers for place in layer.lines}
    return {c.place: c.old for c in changes if set_by.get(c.place) == c.preset}


def _has_other_default_frames(dataset: Dataset) -> bool:
    given = any(_TWO_FRAMES.place in Written(layer, "").lines for layer in dataset.given)
    return not given and dataset.config.sampling.frames != _TWO_FRAMES.old
