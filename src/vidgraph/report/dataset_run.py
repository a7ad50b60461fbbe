"""What the tables, the figures and the page need to know about one data set of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class VariantRun:
    paper: str  # Whose tables show it.
    trained_as: str  # Itself, or the variant that it equals and whose files it shares.
    recipe: dict[str, Any]

    def setting(self, key: str) -> Any:
        """By dotted key. None if its family has no such setting."""
        value: Any = self.recipe
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value


@dataclass(frozen=True)
class DatasetRun:
    name: str
    kind: str  # `DataSettings.kind`.
    seeds: int
    variants: dict[str, VariantRun]  # Those that were trained, in the config's order.
    imported: bool  # From released features, so there are no frames to show.
    usable: Path  # The corpus, less the clips that were left out.
    scores: Path
    recall: Path | None
    # Only figures and the page read these. Their keys are each variant's `trained_as`.
    predictions: dict[str, dict[str, Path]] = field(default_factory=dict)  # By split, of seed 0.
    models: dict[str, list[Path]] = field(default_factory=dict)  # By seed.
    networks: list[Path] = field(default_factory=list)  # The extractors' records.

    @property
    def papers(self) -> list[str]:
        return list(dict.fromkeys(variant.paper for variant in self.variants.values()))
