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
from vidgraph.metrics.scores import CONSTANT, DOES_NOT_GROUND, SHUFFLED
from vidgraph.report.dataset_run import SPLIT_NAMES, DatasetRun, Summary, count, datasets_of
from vidgraph.report.papers import TableSpec, own_variants, table_spec
from vidgraph.report.table import BLANK, FORMATS, Cell, Group, Panel, Row, Table

CONTROLS = (CONSTANT, SHUFFLED)
PROTOCOL_NAMES = {"corpus": "corpus scores", "activitynet": "dense-captioning protocol"}
_INTERVALS = (
    "Intervals are from a paired bootstrap over videos, of the mean over seeds. They show the "
    "uncertainty of the clips, not that of training. A difference is bold if its interval "
    "excludes zero."
)


def write_table(name: str, datasets: Sequence[DatasetRun], paths: Sequence[Path]) -> None:
    """Each path's suffix chooses its format."""
    table = build_table(name, datasets)
    for path in paths:
        write_text(path, FORMATS[path.suffix](table))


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
        metrics = (*spec.metrics, *(spec.grounding if self.grounded else ()))
        self.group = Group(data.name, ", ".join(facts + data.caveats), metrics)
        differences = data.measured.differences
        self.differences = {(d.variant, d.split, d.protocol, d.metric): d for d in differences}

    def key(self, variant: str, metric: str) -> tuple[str, str, str, str]:
        protocol = "grounding" if metric in self.spec.grounding else self.caption_protocol
        return variant, self.spec.split, protocol, metric

    def summary(self, variant: str, metric: str) -> Summary | None:
        """None where the metric does not apply."""
        summary = self.data.summaries.get(self.key(variant, metric))
        return None if summary and summary.reason == DOES_NOT_GROUND else summary

    def score(self, variant: str, metric: str) -> Cell:
        if variant not in self.data.variants and variant not in CONTROLS:
            return Cell("not run")
        if (summary := self.summary(variant, metric)) is None:
            return Cell(BLANK)
        if summary.mean is None:
            return Cell(_state(summary.reason))
        digits = self.spec.digits.get(metric, 1)
        text, numbers = f"{summary.mean:.{digits}f}", {"": summary.mean}
        if summary.spread is None:
            return Cell(text, numbers=numbers)
        return Cell(text, f"± {summary.spread:.{digits}f}", numbers | {"sd": summary.spread})

    def difference(self, variant: str, metric: str, against: str) -> Cell:
        found = self.differences.get(self.key(variant, metric))
        if found is None or found.against != against:
            return Cell(BLANK)
        numbers = {"difference": found.value, "low": found.low, "high": found.high}
        digits = self.spec.digits.get(metric, 1)
        value, low, high = (f"{n:+.{digits}f}".replace("-", "−") for n in numbers.values())
        return Cell(value, f"[{low}, {high}]", numbers, bold=found.low > 0 or found.high < 0)


def build_table(name: str, datasets: Sequence[DatasetRun]) -> Table:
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
    if any(share.grounded for share in shares):
        notes.append(f"A dash for a grounding score means that {DOES_NOT_GROUND}.")
    if differences.rows:
        notes.append(_INTERVALS)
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
    columns: list[list[Cell]] = []
    groups = []
    for share in shares:
        metrics = share.group.metrics
        every = {m: [share.difference(v, m, against) for v in variants] for m in metrics}
        if shown := {m: cells for m, cells in every.items() if any(c.numbers for c in cells)}:
            columns += shown.values()
            groups.append(replace(share.group, metrics=tuple(shown)))
    rows = [Row(v, "measured", [column[at] for column in columns]) for at, v in enumerate(variants)]
    rows = [row for row in rows if any(cell.numbers for cell in row.cells)]
    return Panel("differences", f"Difference from {against}, with its 95% interval", groups, rows)


def _notes_on(share: _Columns, variants: list[str]) -> Iterator[str]:
    """Each follows the data set's name and a colon."""
    data, corpus, split = share.data, share.data.corpus, share.spec.split
    clips = count(len(corpus.split(split)), f"{SPLIT_NAMES[split]} clip")
    yield f"{clips}. Scores are in percent, " + (
        "from one seed, so there is no spread."
        if data.seeds == 1
        else f"as the mean ± standard deviation over {data.seeds} seeds."
    )
    if corpus.generated:
        yield "the clips are generated, so these scores say nothing about real video."
    if corpus.absent:
        total = len(corpus.clips) + len(corpus.left_out) + corpus.absent
        yield (
            f"this is a subset, without the videos of {corpus.absent:,} of the {total:,} clips, "
            "so its scores don't compare with those of the whole data set."
        )
    if corpus.left_out:
        yield f"{count(len(corpus.left_out), 'clip')} left out; report.html lists why."
    lacking: dict[str, list[str]] = {}
    for metric in share.group.metrics:
        summaries = [share.summary(variant, metric) for variant in (*variants, *CONTROLS)]
        for reason in dict.fromkeys(s.reason for s in summaries if s and s.mean is None):
            lacking.setdefault(reason, []).append(metric)
    for reason, metrics in lacking.items():
        why = reason.removeprefix("withheld").strip(":. ")
        yield f"{', '.join(metrics)} {_state(reason)} ({why})."
    if share.spec.with_boxes:
        grounded = ", ".join(name for name, variant in data.variants.items() if variant.grounded)
        yield f"the boxes of {grounded} are an open-vocabulary detector's."
    if share.spec.grounding and not share.grounded:
        yield "its captions have no boxes, so grounding is not scored."
    recall = None if share.spec.with_boxes else data.recall  # It doesn't bound that detector.
    if share.grounded and recall and (found := read_recall(recall).get(split)):
        yield (
            f"proposal recall is {found.recall:.1f}% of the {found.boxes:,} true "
            f"{SPLIT_NAMES[split]} boxes, so localization can reach {found.ceiling:.1f} at most."
        )
    constant, source = data.measured.constant_caption, data.measured.shuffled_from
    says = f"{CONSTANT} says “{constant}” of every clip; " if constant else ""
    yield f"{says}{SHUFFLED} shuffles the captions of {source} among the videos."


def _state(reason: str) -> str:
    return "withheld" if reason.startswith("withheld") else "unavailable"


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
