"""Fills a table's plan with a run's scores."""

from dataclasses import dataclass
from functools import cached_property

from vidgraph.metrics.clip_grounding import DOES_NOT_GROUND
from vidgraph.report import table_notes
from vidgraph.report.measured import SPLIT_NAMES, Measured, Summary, count, measured_for
from vidgraph.report.published import published_note, published_panel
from vidgraph.report.table import BLANK, Cell, Group, Panel, Row, Table
from vidgraph.report.table_plans import GROUNDING_METRICS, TablePlan, plan_of
from vidgraph.scores import CONSTANT, SHUFFLED, Difference

CONTROLS = (CONSTANT, SHUFFLED)
PROTOCOL_NAMES = {"corpus": "corpus scores", "activitynet": "dense-captioning protocol"}


@dataclass
class _Columns:
    """One data set's share of one table."""

    data: Measured
    plan: TablePlan

    @cached_property
    def caption_protocol(self) -> str:
        """Only the dense protocol compares with HAST's figures, so it is shown where measured."""
        scored = {(split, protocol) for _, split, protocol, _ in self.data.summaries}
        dense = self.plan.paper == "hast" and (self.plan.split, "activitynet") in scored
        return "activitynet" if dense else "corpus"

    @cached_property
    def grounded(self) -> bool:
        corpus = self.data.corpus
        return self.plan.paper == "hast" and (corpus.has_boxes or bool(corpus.withheld_splits))

    @cached_property
    def group(self) -> Group:
        facts = [f"{SPLIT_NAMES[self.plan.split]} split", PROTOCOL_NAMES[self.caption_protocol]]
        metrics = self.plan.caption_metrics + (GROUNDING_METRICS if self.grounded else ())
        return Group(self.data.name, ", ".join(facts + self.data.caveats), metrics)

    def key(self, variant: str, metric: str) -> tuple[str, str, str, str]:
        protocol = "grounding" if metric in GROUNDING_METRICS else self.caption_protocol
        return variant, self.plan.split, protocol, metric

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
            return Cell("withheld" if summary.reason.startswith("withheld") else "unavailable")
        digits = self.plan.digits(metric)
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
        digits = self.plan.digits(metric)
        value, low, high = (f"{n:+.{digits}f}".replace("-", "−") for n in numbers.values())
        return Cell(value, f"[{low}, {high}]", numbers, bold=found.low > 0 or found.high < 0)


def build_table(name: str, datasets: list[Measured]) -> Table:
    plan = plan_of(name)
    shares = [_Columns(data, plan) for data in measured_for(plan.paper, datasets)]
    runs = [share.data.run for share in shares]
    trained = [row for row in plan.rows if any(row in run.variants for run in runs)]
    rows = list(dict.fromkeys(trained + [row for run in runs for row in plan.more_rows(run)]))
    differences = _difference_panel(rows, shares, "d-lsg" if plan.paper == "dlsg" else "knn-hast")
    panels = [_measured_panel(plan, rows, shares), differences, published_panel(name)]

    notes = [note for share in shares for note in _notes_on(share, rows)]
    if untrained := [row for row in plan.rows if row not in trained]:
        notes.append(f"Not trained in this run: {', '.join(untrained)}.")
    elif not rows:
        notes.append("This run trained none of this table's variants.")
    if plan.traits:
        notes.append(table_notes.COMPONENTS)
    if any(share.grounded for share in shares):
        notes.append(f"A dash for a grounding score means that {DOES_NOT_GROUND}.")
    if differences.rows:
        notes.append(table_notes.INTERVALS)
    notes.append(published_note(name))
    return Table(name, plan.title, [panel for panel in panels if panel.rows], notes)


def _measured_panel(plan: TablePlan, variants: list[str], shares: list[_Columns]) -> Panel:
    def cells(variant: str) -> list[Cell]:
        return [share.score(variant, metric) for share in shares for metric in share.group.metrics]

    def traits(variant: str) -> tuple[bool, ...]:
        runs = [share.data.run for share in shares if variant in share.data.run.variants]
        recipe = runs[0].variants[variant].recipe
        return tuple(has(recipe) for has in plan.traits.values() if recipe.family == "dlsg")

    rows = [Row(variant, "measured", cells(variant), traits(variant)) for variant in variants]
    rows += [Row(control, "control", cells(control)) for control in CONTROLS]
    groups = [share.group for share in shares]
    return Panel("measured", "Measured in this run", groups, rows, tuple(plan.traits))


def _difference_panel(variants: list[str], shares: list[_Columns], against: str) -> Panel:
    """Leaves out the rows and columns that have no interval at all."""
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


def _notes_on(share: _Columns, variants: list[str]) -> list[str]:
    data, split = share.data, share.plan.split
    clips = count(len(data.corpus.split(split)), f"{SPLIT_NAMES[split]} clip")
    notes = [f"{clips}. Scores are in percent, {table_notes.seeds(data.run.seeds)}"]
    notes += table_notes.caveats(data.corpus)
    lacking: dict[str, list[str]] = {}
    for metric in share.group.metrics:
        summaries = [share.summary(variant, metric) for variant in (*variants, *CONTROLS)]
        for reason in dict.fromkeys(s.reason for s in summaries if s and s.mean is None):
            lacking.setdefault(reason, []).append(metric)
    notes += [table_notes.lacking(metrics, reason) for reason, metrics in lacking.items()]
    if share.grounded:
        notes += table_notes.recall(data.run.layout.recall, split)
    elif share.plan.paper == "hast":
        notes.append("its captions have no boxes, so grounding is not scored.")
    notes.append(table_notes.controls(data.scores))
    return [f"{data.name}: {note}" for note in notes]
