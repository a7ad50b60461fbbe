"""A table, apart from the format in which it is written."""

from dataclasses import dataclass, field
from typing import Literal

BLANK = "–"


@dataclass(frozen=True)
class Cell:
    text: str  # The value as shown, or why there is none.
    detail: str = ""  # Its spread or its interval.
    # Unrounded, for CSV, by what is added to the column's name. Empty if there is no value.
    numbers: dict[str, float] = field(default_factory=dict)
    bold: bool = False


@dataclass(frozen=True)
class Group:
    """The columns of one data set."""

    name: str
    subtitle: str  # The split and the protocol, and whether it is generated or a subset.
    metrics: tuple[str, ...]


@dataclass(frozen=True)
class Row:
    name: str
    kind: Literal["measured", "control", "published"]
    cells: list[Cell]  # One for each metric of each group.
    traits: tuple[bool, ...] = ()  # Empty where the panel's traits do not apply.
    source: str = ""

    @property
    def label(self) -> str:
        return self.name if self.kind == "measured" else f"{self.name} ({self.kind})"


@dataclass(frozen=True)
class Panel:
    """Rows under one header. Published rows never share a panel with ours."""

    kind: Literal["measured", "differences", "published"]
    title: str
    groups: list[Group]
    rows: list[Row]
    traits: tuple[str, ...] = ()

    @property
    def columns(self) -> list[tuple[Group, str]]:
        return [(group, metric) for group in self.groups for metric in group.metrics]

    @property
    def stub(self) -> str:
        return "Method" if self.kind == "published" else "Variant"

    def ticks(self, row: Row, yes: str, no: str) -> list[str]:
        return [yes if trait else no for trait in row.traits] or [""] * len(self.traits)


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    panels: list[Panel]
    notes: list[str]
