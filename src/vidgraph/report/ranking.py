"""The tables that belong to no paper: all of a run's variants, and those of its sweeps."""

from collections.abc import Iterator, Sequence

from vidgraph.metrics.scores import CONTROLS, significant
from vidgraph.report.cells import (
    MATCH_NOTE,
    controls_note,
    data_notes,
    difference_cell,
    duplicates,
    interval_note,
    score_cell,
)
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.table import BLANK, Cell, Group, Panel, Row, Table

METRICS = ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr")
_VARIETY = {"distinct %": "distinct", "vocabulary": "vocabulary", "copied %": "copied"}


def ranking_table(datasets: Sequence[DatasetRun]) -> Table:
    notes = [f"{data.name}: {note}" for data in datasets for note in _ranking_notes(data)]
    notes += [
        "The order is by validation CIDEr alone, so a later row may do better on test.",
        "Each variant decodes with its own beam size. Training validates with greedy decoding and "
        "a simpler tokenizer, so the validation CIDEr in its log and curves differs from this one.",
        interval_note(datasets, "a data set's pairwise"),
        "distinct % is the number of different captions per 100 test clips, vocabulary is the "
        "number of different words in them, and copied % is the share that also appear in the "
        "training data.",
    ]
    if any(data.optional_metrics for data in datasets):
        notes.append(MATCH_NOTE)
    panels = [_ranking_panel(data, named=len(datasets) > 1) for data in datasets]
    return Table("ranking", "Ranking: ordered by validation, reported on test", panels, notes)


def _ranking_panel(data: DatasetRun, named: bool) -> Panel:
    ranking = data.measured.ranking
    leader = ranking.order[0] if ranking.order else ""
    bold, metrics = ranking.significant(), (*METRICS, *data.optional_metrics)

    def row(name: str) -> Row:
        keys = [("val", "CIDEr"), *(("test", metric) for metric in metrics)]
        cells = [score_cell(data.summaries.get((name, on, "corpus", m))) for on, m in keys]
        cells.append(difference_cell(ranking.find(name, leader), bold))
        for field in _VARIETY.values():
            value = getattr(ranking.variety.get(name), field, None)
            cells.append(Cell(BLANK) if value is None else Cell(f"{value:.0f}", "", {"": value}))
        return Row(name, "control" if name in CONTROLS else "measured", cells)

    prefix, caveats = f"{data.name} " if named else "", "".join(f", {c}" for c in data.caveats)
    role = "picks no winner" if data.contenders(ranking.order)[1:] else "sets the order"
    groups = [
        Group(f"{prefix}val", role, ("CIDEr",)),
        Group(f"{prefix}test", f"corpus scores{caveats}", (*metrics, "CIDEr vs first")),
        Group(f"{prefix}variety", "on test", tuple(_VARIETY)),
    ]
    return Panel("measured", data.title, groups, [*map(row, [*ranking.order, *CONTROLS])])


def _ranking_notes(data: DatasetRun) -> Iterator[str]:
    yield from data_notes(data, "test")
    yield from _duplicates_note(data)
    order = data.measured.ranking.order
    validation = data.measured.ranking.validation
    if (tied := data.contenders(order))[1:]:
        why = "tie on validation CIDEr" if validation else "have no validation CIDEr"
        yield f"no winner: {', '.join(tied)} {why}, and are in the config's order."
    if validation and (unranked := [name for name in order if name not in validation]):
        yield f"not ranked, because they have no validation CIDEr: {', '.join(unranked)}."
    if outside := [name for name in order if data.variants[name].outside]:
        yield (
            "not trained here, so the interval leaves out the variation between seeds: "
            f"{', '.join(outside)}."
        )
    if any(data.variants[name].pretrained for name in order):
        yield "a pretrained model may have seen public data sets, including their test clips."
    yield controls_note(data)


def _duplicates_note(data: DatasetRun) -> Iterator[str]:
    if same := [f"{name} = {first}" for name, first in duplicates(data).items()]:
        yield f"variants with equal settings are the same model: {', '.join(same)}."


def sweep_table(datasets: Sequence[DatasetRun]) -> Table:
    """Each variant's `paper` is the one whose settings it varies."""
    notes = [f"{data.name}: {note}" for data in datasets for note in data_notes(data, "val")]
    notes += [f"{data.name}: {note}" for data in datasets for note in _duplicates_note(data)]
    notes += [
        interval_note(datasets, "a sweep's"),
        "No test clip is scored. To report a row on test, add its name to the setting also_run.",
    ]
    panels = [_sweep_panel(data, base) for data in datasets for base in data.papers]
    return Table("sweep", "Sweeps, on validation only", panels, notes)


def _sweep_panel(data: DatasetRun, base: str) -> Panel:
    names = dict.fromkeys([base, *(n for n, own in data.variants.items() if own.paper == base)])
    found = {
        d.variant: d
        for d in data.measured.differences
        if (d.against, d.protocol, d.metric) == (base, "corpus", "CIDEr")
    }
    bold, rows = significant(found.values()), []
    for name in names:
        cells = [score_cell(data.summaries.get((name, "val", "corpus", m))) for m in METRICS]
        rows.append(Row(name, "measured", [*cells, difference_cell(found.get(name), bold)]))
    rows.sort(key=lambda row: -row.cells[METRICS.index("CIDEr")].numbers.get("", -1))
    facts = ", ".join(["validation split", "corpus scores", *data.caveats])
    group = Group(data.name, facts, (*METRICS, "CIDEr vs base"))
    return Panel("measured", f"{data.name}: settings of {base}", [group], rows)
