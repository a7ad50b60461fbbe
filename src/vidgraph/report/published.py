"""The papers' own figures, as a panel of their own."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from vidgraph.report.table import BLANK, Cell, Group, Panel, Row


@cache
def _stored() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())


def published_panel(table: str) -> Panel:
    stored = _stored()["tables"][table]
    metrics = tuple(stored["metrics"])
    groups = [
        Group(f"published {name}", about, metrics) for name, about in stored["datasets"].items()
    ]
    rows = [
        Row(
            row["method"],
            "published",
            [_cell(printed) for values in row["values"] for printed in values.split()],
            tuple(row.get("traits", ())),
            row["source"],
        )
        for row in stored["rows"]
    ]
    title = "Published by the paper, not measured here"
    return Panel("published", title, groups, rows, tuple(stored.get("traits", ())))


def published_note(table: str) -> str:
    stored = _stored()["tables"][table]
    return f"Published rows are from {_stored()['papers'][stored['paper']]}. {stored['remark']}"


def _cell(printed: str) -> Cell:
    return Cell(BLANK) if printed == "-" else Cell(printed, numbers={"": float(printed)})
