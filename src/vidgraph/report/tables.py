"""Fills a paper's table with a run's scores, beside the published ones."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from vidgraph.io.escaping import for_csv
from vidgraph.io.files import write_text
from vidgraph.metrics.recall import read_recall
from vidgraph.metrics.scores import CONTROLS, DOES_NOT_GROUND, MATCH, Difference, significant
from vidgraph.report.cells import (
    MATCH_NOTE,
    controls_note,
    data_notes,
    difference_cell,
    interval_note,
    score_cell,
    state_of,
)
from vidgraph.report.dataset_run import SPLIT_NAMES, DatasetRun, Summary, datasets_of
from vidgraph.report.inputs import inputs_table
from vidgraph.report.papers import TableSpec, own_variants, table_spec
from vidgraph.report.ranking import ranking_table, sweep_table
from vidgraph.report.table import BLANK, FORMATS, Cell, Group, Panel, Row, Table

PROTOCOL_NAMES = {"corpus": "corpus scores", "activitynet": "dense-captioning protocol"}
_OF_NO_PAPER = {"ranking": ranking_table, "sweep": sweep_table, "inputs": inputs_table}


def write_table(name: str, datasets: Sequence[DatasetRun], paths: Sequence[Path]) -> None:
    """Each path's ending chooses its format."""
    table = build_table(name, datasets)
    for path in paths:
        form = next(form for ending, form in FORMATS.items() if path.name.endswith(ending))
        write_text(path, form(table))


def write_scores_csv(datasets: Sequence[DatasetRun], path: Path) -> None:
    """Every measured score, one to a row."""
    rows = [
        {"dataset": for_csv(run.name)} | vars(score) | {"variant": for_csv(score.variant)}
        for run in datasets
        for score in run.measured.scores
    ]
    scores = pd.DataFrame(rows).dropna(subset="value").drop(columns="reason")
    write_text(path, scores.to_csv(index=False, lineterminator="\n"))


class _Columns:
    """One data set's share of one table."""

    def __init__(self, data: DatasetRun, spec: TableSpec) -> None:
        self.data, self.spec = data, spec
        scored = {protocol for _, split, protocol, _ in data.summaries if split == spec.split}
        self.caption_protocol = spec.protocol if spec.protocol in scored else "corpus"
        self.grounded = spec.grounding and (data.corpus.has_boxes or data.corpus.withheld_splits)
        facts = [f"{SPLIT_NAMES[spec.split]} split", PROTOCOL_NAMES[self.caption_protocol]]
        metrics = (
            *spec.metrics,
            *data.optional_metrics,
            *(spec.grounding if self.grounded else ()),
        )
        self.group = Group(data.name, ", ".join(facts + data.caveats), metrics)
        differences = data.measured.differences
        self.differences = {(d.variant, d.split, d.protocol, d.metric): d for d in differences}

    def key(self, variant: str, metric: str) -> tuple[str, str, str, str]:
        protocol = "grounding" if metric in self.spec.grounding else self.caption_protocol
        return variant, self.spec.split, "corpus" if metric == MATCH else protocol, metric

    def summary(self, variant: str, metric: str) -> Summary | None:
        """None where the metric does not apply."""
        summary = self.data.summaries.get(self.key(variant, metric))
        return None if summary and summary.reason == DOES_NOT_GROUND else summary

    def score(self, variant: str, metric: str) -> Cell:
        if variant not in self.data.variants and variant not in CONTROLS:
            return Cell("not run")
        return score_cell(self.summary(variant, metric), self.spec.digits.get(metric, 1))

    def difference(self, variant: str, metric: str, against: str) -> Difference | None:
        found = self.differences.get(self.key(variant, metric))
        return found if found and found.against == against else None


def build_table(name: str, datasets: Sequence[DatasetRun]) -> Table:
    if name in _OF_NO_PAPER:
        return _OF_NO_PAPER[name](datasets)
    spec = table_spec(name)
    runs = datasets_of(spec.paper, datasets)
    shares = [_Columns(run, spec) for run in runs]
    rows = [row for row in spec.rows if any(row in run.variants for run in runs)]
    for run in runs:
        rows += spec.sweep.points(run).values() if spec.sweep else ()
        rows += own_variants(run, spec.paper) if spec.own_variants else ()
        rows += _with_boxes(run) if spec.with_boxes else ()
    rows = list(dict.fromkeys(rows))
    # Differences are from each paper's own full model, so rows of several papers have none.
    differences = _difference_panel([] if spec.with_boxes else rows, shares)
    panels = [_measured_panel(spec, rows, shares), differences]

    notes = [f"{share.data.name}: {note}" for share in shares for note in _notes_on(share, rows)]
    if untrained := [row for row in spec.rows if row not in rows]:
        notes.append(f"Not trained in this run: {', '.join(untrained)}.")
    elif not rows:
        notes.append("This run trained none of this table's variants.")
    notes += spec.notes
    if any(run.optional_metrics for run in runs):
        notes.append(MATCH_NOTE)
    if any(share.grounded for share in shares):
        notes.append(f"A dash for a grounding score means that {DOES_NOT_GROUND}.")
    if differences.rows:
        notes.append(interval_note(runs))
    if published := _published()["tables"].get(name):
        panels.append(published_panel(name))
        citation = _published()["papers"][spec.paper]
        notes.append(f"Published rows are from {citation}. {published['remark']}")
    return Table(name, spec.title, [panel for panel in panels if panel.rows], notes)


def _with_boxes(run: DatasetRun) -> list[str]:
    scores = run.measured.scores
    scored = {s.variant for s in scores if s.protocol == "grounding" and s.value is not None}
    return [name for name, variant in run.variants.items() if variant.grounded or name in scored]


def _measured_panel(spec: TableSpec, variants: list[str], shares: list[_Columns]) -> Panel:
    def cells(variant: str) -> list[Cell]:
        return [share.score(variant, metric) for share in shares for metric in share.group.metrics]

    known = ChainMap(*(share.data.variants for share in shares))
    rows = [Row(name, "measured", cells(name), spec.traits_of(known[name])) for name in variants]
    rows += [Row(control, "control", cells(control)) for control in CONTROLS]
    groups = [share.group for share in shares]
    return Panel("measured", "Measured in this run", groups, rows, tuple(spec.traits))


def _difference_panel(variants: list[str], shares: list[_Columns]) -> Panel:
    """Leaves out the rows and columns that have no interval at all."""
    found = (d for share in shares for d in share.differences.values() if d.variant in variants)
    against = next((difference.against for difference in found), "")
    columns: list[tuple[int, list[Difference | None]]] = []  # Each with its digits.
    groups = []
    for share in shares:
        metrics = share.group.metrics
        every = {m: [share.difference(v, m, against) for v in variants] for m in metrics}
        if shown := {metric: column for metric, column in every.items() if any(column)}:
            columns += [(share.spec.digits.get(m, 1), column) for m, column in shown.items()]
            groups.append(replace(share.group, metrics=tuple(shown)))
    bold = significant(found for _, column in columns for found in column if found)
    rows = [
        Row(name, "measured", [difference_cell(one[at], bold, digits) for digits, one in columns])
        for at, name in enumerate(variants)
    ]
    rows = [row for row in rows if any(cell.numbers for cell in row.cells)]
    return Panel("differences", f"Difference from {against}, with its 95% interval", groups, rows)


def _notes_on(share: _Columns, variants: list[str]) -> Iterator[str]:
    """Each follows the data set's name and a colon."""
    data, split = share.data, share.spec.split
    yield from data_notes(data, split)
    lacking: dict[str, list[str]] = {}
    for metric in share.group.metrics:
        summaries = [share.summary(variant, metric) for variant in (*variants, *CONTROLS)]
        for reason in dict.fromkeys(s.reason for s in summaries if s and s.mean is None):
            lacking.setdefault(reason, []).append(metric)
    for reason, metrics in lacking.items():
        why = reason.removeprefix("withheld").strip(":. ")
        yield f"{', '.join(metrics)} {state_of(reason)} ({why})."
    if share.spec.with_boxes:
        grounded = ", ".join(name for name, variant in data.variants.items() if variant.grounded)
        yield f"the boxes of {grounded} come from an open-vocabulary detector."
    if share.spec.grounding and not share.grounded:
        yield "its captions have no boxes, so grounding is not scored."
    recall = None if share.spec.with_boxes else data.recall  # It doesn't bound that detector.
    if share.grounded and recall and (found := read_recall(recall).get(split)):
        yield (
            f"proposal recall is {found.recall:.1f}% of the {found.boxes:,} true "
            f"{SPLIT_NAMES[split]} boxes, so localization can reach {found.ceiling:.1f} at most."
        )
    yield controls_note(data)


@cache
def _published() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())


def published_panel(table: str) -> Panel:
    stored = _published()["tables"][table]
    metrics = tuple(stored["metrics"])
    groups = [Group(f"published {name}", on, metrics) for name, on in stored["datasets"].items()]
    rows = []
    for row in stored["rows"]:
        printed = " ".join(row["values"]).split()
        cells = [Cell(BLANK) if p == "-" else Cell(p, numbers={"": float(p)}) for p in printed]
        traits = tuple(row.get("traits", ()))
        rows.append(Row(row["method"], "published", cells, traits, row["source"]))
    title = "Published by the paper, not measured here"
    return Panel("published", title, groups, rows, tuple(stored.get("traits", ())))
