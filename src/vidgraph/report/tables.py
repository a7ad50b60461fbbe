"""Fills a paper's table with a run's scores, beside the published ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from vidgraph.io.escaping import for_csv
from vidgraph.io.files import write_text
from vidgraph.metrics.recall import read_recall
from vidgraph.metrics.scores import CONSTANT, DOES_NOT_GROUND, SHUFFLED, Difference
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.measured import SPLIT_NAMES, Measured, Summary, count, measured_for
from vidgraph.report.papers import TableSpec, own_variants, table_spec
from vidgraph.report.table import (
    BLANK,
    Cell,
    Group,
    Panel,
    Row,
    Table,
    as_csv,
    as_latex,
    as_markdown,
)

CONTROLS = (CONSTANT, SHUFFLED)
PROTOCOL_NAMES = {"corpus": "corpus scores", "activitynet": "dense-captioning protocol"}
_FORMATS = {".md": as_markdown, ".csv": as_csv, ".tex": as_latex}
_INTERVALS = (
    "Intervals are from a paired bootstrap over videos, of the mean over seeds. They show the "
    "uncertainty of the clips, not that of training. A difference is bold if its interval "
    "excludes zero."
)


def write_table(name: str, datasets: Sequence[DatasetRun], paths: Sequence[Path]) -> None:
    """Each path's suffix chooses its format."""
    table = build_table(name, [Measured(run) for run in datasets])
    for path in paths:
        write_text(path, _FORMATS[path.suffix](table))


def write_scores_csv(datasets: Sequence[DatasetRun], path: Path) -> None:
    """Every measured score, one to a row."""
    scores = pd.concat(Measured(run).frame.assign(dataset=run.name) for run in datasets)
    columns = ["dataset", "variant", "seed", "split", "protocol", "metric", "value"]
    scores = scores.dropna(subset="value")[columns]
    for column in ("dataset", "variant"):
        scores[column] = scores[column].map(for_csv)
    write_text(path, scores.to_csv(index=False, lineterminator="\n"))


@dataclass
class _Columns:
    """One data set's share of one table."""

    data: Measured
    spec: TableSpec

    @cached_property
    def caption_protocol(self) -> str:
        scored = {(split, protocol) for _, split, protocol, _ in self.data.summaries}
        return self.spec.protocol if (self.spec.split, self.spec.protocol) in scored else "corpus"

    @cached_property
    def grounded(self) -> bool:
        corpus = self.data.corpus
        return bool(self.spec.grounding and (corpus.has_boxes or corpus.withheld_splits))

    @cached_property
    def group(self) -> Group:
        facts = [f"{SPLIT_NAMES[self.spec.split]} split", PROTOCOL_NAMES[self.caption_protocol]]
        metrics = (*self.spec.metrics, *(self.spec.grounding if self.grounded else ()))
        return Group(self.data.name, ", ".join(facts + self.data.caveats), metrics)

    def key(self, variant: str, metric: str) -> tuple[str, str, str, str]:
        protocol = "grounding" if metric in self.spec.grounding else self.caption_protocol
        return variant, self.spec.split, protocol, metric

    def summary(self, variant: str, metric: str) -> Summary | None:
        """None where the metric does not apply."""
        summary = self.data.summaries.get(self.key(variant, metric))
        return None if summary and summary.reason == DOES_NOT_GROUND else summary

    def score(self, variant: str, metric: str) -> Cell:
        if variant not in self.data.run.variants and variant not in CONTROLS:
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

    @cached_property
    def differences(self) -> dict[tuple[str, str, str, str], Difference]:
        return {(d.variant, d.split, d.protocol, d.metric): d for d in self.data.scores.differences}

    def difference(self, variant: str, metric: str, against: str) -> Cell:
        found = self.differences.get(self.key(variant, metric))
        if found is None or found.against != against:
            return Cell(BLANK)
        numbers = {"difference": found.value, "low": found.low, "high": found.high}
        digits = self.spec.digits.get(metric, 1)
        value, low, high = (f"{n:+.{digits}f}".replace("-", "−") for n in numbers.values())
        return Cell(value, f"[{low}, {high}]", numbers, bold=found.low > 0 or found.high < 0)


def build_table(name: str, datasets: list[Measured]) -> Table:
    spec = table_spec(name)
    shares = [_Columns(data, spec) for data in measured_for(spec.paper, datasets)]
    runs = [share.data.run for share in shares]
    rows = [row for row in spec.rows if any(row in run.variants for run in runs)]
    for run in runs:
        rows += spec.sweep.points(run).values() if spec.sweep else ()
        rows += own_variants(run, spec.paper) if spec.own_variants else ()
    rows = list(dict.fromkeys(rows))
    differences = _difference_panel(rows, shares)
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


def _measured_panel(spec: TableSpec, variants: list[str], shares: list[_Columns]) -> Panel:
    def cells(variant: str) -> list[Cell]:
        return [share.score(variant, metric) for share in shares for metric in share.group.metrics]

    def traits(variant: str) -> tuple[bool, ...]:
        runs = [share.data.run for share in shares if variant in share.data.run.variants]
        shown = runs[0].variants[variant]
        applies = spec.family in (None, shown.setting("family"))
        return tuple(bool(shown.setting(key)) for key in spec.traits.values() if applies)

    rows = [Row(variant, "measured", cells(variant), traits(variant)) for variant in variants]
    rows += [Row(control, "control", cells(control)) for control in CONTROLS]
    groups = [share.group for share in shares]
    return Panel("measured", "Measured in this run", groups, rows, tuple(spec.traits))


def _difference_panel(variants: list[str], shares: list[_Columns]) -> Panel:
    """Leaves out the rows and columns that have no interval at all."""
    found = (d for share in shares for d in share.differences.values() if d.variant in variants)
    against = next((difference.against for difference in found), "")
    columns, groups = [], []
    for share in shares:
        metrics = tuple(
            metric
            for metric in share.group.metrics
            if any(share.difference(variant, metric, against).numbers for variant in variants)
        )
        columns += [(share, metric) for metric in metrics]
        groups += [Group(share.group.name, share.group.subtitle, metrics)] if metrics else []
    rows = [
        Row(variant, "measured", [s.difference(variant, metric, against) for s, metric in columns])
        for variant in variants
        if variant != against
    ]
    rows = [row for row in rows if any(cell.numbers for cell in row.cells)]
    return Panel("differences", f"Difference from {against}, with its 95% interval", groups, rows)


def _notes_on(share: _Columns, variants: list[str]) -> Iterator[str]:
    """Each follows the data set's name and a colon."""
    data, corpus, split = share.data, share.data.corpus, share.spec.split
    clips = count(len(corpus.split(split)), f"{SPLIT_NAMES[split]} clip")
    yield f"{clips}. Scores are in percent, " + (
        "from one seed, so there is no spread."
        if data.run.seeds == 1
        else f"as the mean ± standard deviation over {data.run.seeds} seeds."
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
    if share.spec.grounding and not share.grounded:
        yield "its captions have no boxes, so grounding is not scored."
    if share.grounded and data.run.recall and (found := read_recall(data.run.recall).get(split)):
        yield (
            f"proposal recall is {found.recall:.1f}% of the {found.boxes:,} true "
            f"{SPLIT_NAMES[split]} boxes, so localization can reach {found.ceiling:.1f} at most."
        )
    yield (
        f"{CONSTANT} says “{data.scores.constant_caption}” of every clip; {SHUFFLED} shuffles "
        f"the captions of {data.scores.shuffled_from} among the videos."
    )


def _state(reason: str) -> str:
    return "withheld" if reason.startswith("withheld") else "unavailable"


@cache
def _published() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())


def published_panel(table: str) -> Panel:
    stored = _published()["tables"][table]
    metrics = tuple(stored["metrics"])
    groups = [
        Group(f"published {name}", about, metrics) for name, about in stored["datasets"].items()
    ]
    rows = []
    for row in stored["rows"]:
        cells = [_cell(printed) for values in row["values"] for printed in values.split()]
        traits = tuple(row.get("traits", ()))
        rows.append(Row(row["method"], "published", cells, traits, row["source"]))
    title = "Published by the paper, not measured here"
    return Panel("published", title, groups, rows, tuple(stored.get("traits", ())))


def _cell(printed: str) -> Cell:
    return Cell(BLANK) if printed == "-" else Cell(printed, numbers={"": float(printed)})
