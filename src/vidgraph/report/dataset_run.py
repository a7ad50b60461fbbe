"""What the tables, the figures and the page need to know about one data set of a run."""

from dataclasses import dataclass
from pathlib import Path

from vidgraph.layout import RESULTS, Layout
from vidgraph.settings.recipe import Recipe


@dataclass(frozen=True)
class VariantRun:
    paper: str  # `dlsg` or `hast`: whose tables show it.
    trained_as: str  # Itself, or the variant that it equals and whose files it shares.
    recipe: Recipe


@dataclass(frozen=True)
class DatasetRun:
    name: str
    kind: str  # `DataSettings.kind`.
    seeds: int
    variants: dict[str, VariantRun]  # Those that were trained, in the config's order.
    imported: bool = False  # From released features, so there are no frames to show.
    results: str = str(RESULTS)

    @property
    def layout(self) -> Layout:
        return Layout(self.name, Path(self.results))
