"""The table `inputs`, and which inputs it shows a model to ignore."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, stdev

from vidgraph.importance.record import (
    CIDER,
    COSINE,
    LOSS,
    MAX_BLOCKS,
    MAX_CAPTIONS,
    REVERSED,
    SHUFFLED_EDGES,
    VariantImportance,
)
from vidgraph.metrics.scores import significant
from vidgraph.report.cells import difference_cell, interval_note, score_cell
from vidgraph.report.dataset_run import DatasetRun, Summary, count
from vidgraph.report.table import Cell, Group, Panel, Row, Table

# Rules of thumb. See docs/reference/results.md#the-verdict.
NEGLIGIBLE_LOSS, MIN_VIDEOS = 0.02, 30  # In nats, so 2% of the perplexity.
_DIGITS = {LOSS: 3, CIDER: 1, COSINE: 2}
_REARRANGED = (REVERSED, SHUFFLED_EDGES)
_NOTES = [
    "In a column that names an input, the model gets that input from another video, resampled to "
    "the clip's length. A dash means that the model has no such input.",
    "The loss is the cross-entropy per word or token, in nats, and is comparable only between "
    "models with the same vocabulary. CIDEr is computed without the PTB tokenizer, so it can "
    "differ from that in the other tables.",
]
_COLUMN_NOTES = {
    "tokens": "The column tokens is for the visual tokens that the pretrained model reads.",
    REVERSED: f"With {REVERSED}, the time steps and frames are in reverse order, but a motion "
    "feature, or a pair of frames that Qwen fuses, still runs forwards.",
    SHUFFLED_EDGES: f"With {SHUFFLED_EDGES}, each region has random neighbours in HAST's initial "
    "graph, which changes nothing if p is large enough to include every region. Another video's "
    "regions come with their graph.",
    COSINE: f"The {COSINE} is the mean cosine similarity between a clip's visual words in D-LSG "
    "(Eq. 4). They are weighted means of its frames, so similar frames raise it. At 0.99 or more, "
    "they are in effect one word.",
}


def inputs_table(datasets: Sequence[DatasetRun]) -> Table:
    notes = [f"{data.name}: {note}" for data in datasets for note in _sample_notes(data)]
    panels = [panel for data in datasets for panel in _panels(data)]
    if panels:
        shown = {name for panel in panels for group in panel.groups for name in group.metrics}
        column_notes = [note for name, note in _COLUMN_NOTES.items() if name in shown]
        notes += [*_NOTES, *column_notes, interval_note(datasets, "a panel's")]
    return Table("inputs", "Permutation importance of each input", panels, notes)


def ignored_inputs(data: DatasetRun, names: Iterable[str]) -> dict[str, list[str]]:
    """Map each extracted input to those of the named variants that ignore it.

    This is an equivalence test: a change that is merely not significant proves nothing.
    """
    ignoring: dict[str, list[str]] = {}
    measured = _by_variant(data)
    for name in names:
        if (own := measured.get(name)) is None or own.videos < MIN_VIDEOS or LOSS not in own.intact:
            continue
        for corruption in dict.fromkeys(d.against for d in own.changes):
            loss, cider = own.change(corruption, LOSS), own.change(corruption, CIDER)
            assert loss and cider
            same = max(-loss.low, loss.high) < NEGLIGIBLE_LOSS and cider.high >= 0
            if same and corruption not in _REARRANGED:
                ignoring.setdefault(corruption, []).append(name)
    return ignoring


def _by_variant(data: DatasetRun) -> dict[str, VariantImportance]:
    measured = data.importance.variants
    shared = ((name, variant.trained_as) for name, variant in data.variants.items())
    return {name: measured[source] for name, source in shared if source in measured}


def _panels(data: DatasetRun) -> Iterator[Panel]:
    if not (variants := _by_variant(data)):
        return
    metrics = tuple(m for m in _DIGITS if any(m in own.intact for own in variants.values()))
    group = Group(data.name, ", ".join(["validation split", *data.caveats]), metrics)
    rows = [
        Row(name, "measured", [_mean_cell(own.intact.get(m), _DIGITS[m]) for m in metrics])
        for name, own in variants.items()
    ]
    yield Panel("measured", f"{data.title}: with all inputs intact", [group], rows)

    changes = {found: None for own in variants.values() for found in own.changes}
    corruptions = dict.fromkeys(found.against for found in changes)
    columns = tuple(
        sorted(corruptions, key=lambda s: _REARRANGED.index(s) if s in _REARRANGED else -1)
    )
    for metric, sign in ((LOSS, "above"), (CIDER, "below")):
        bold = significant(found for found in changes if found.metric == metric)
        rows = []
        for name, own in variants.items():
            cells = [difference_cell(own.change(s, metric), bold, _DIGITS[metric]) for s in columns]
            rows.append(Row(name, "measured", cells))
        group = Group(f"{data.name} {metric}", f"{sign} zero if the input helps", columns)
        title = f"{data.name}: change in {metric} with one input corrupted, with its 95% interval"
        yield Panel("differences", title, [group], rows)


def _mean_cell(seeds: list[float] | None, digits: int) -> Cell:
    summary = Summary(fmean(seeds), stdev(seeds) if seeds[1:] else None) if seeds else None
    return score_cell(summary, digits)


def _sample_notes(data: DatasetRun) -> Iterator[str]:
    if all(variant.outside for variant in data.variants.values()):
        yield "not measured, since the inputs of other systems can't be corrupted."
        return
    for name, error in data.importance.failed.items():
        yield (
            f"{name} is not measured, since its class raised an error in evaluation mode, without "
            f"gradients ({error})."
        )
    if not (variants := _by_variant(data)):
        if not data.importance.failed:
            yield "not measured, since that takes two validation videos or more."
        return
    total, most = len(data.corpus.split("val")), max(own.clips for own in variants.values())
    clips = count(total, "validation clip")
    note = f"all {clips}" if most == total else f"a seeded sample of {most} of the {clips}"
    if fewer := {name: own.clips for name, own in variants.items() if own.clips < most}:
        note += f" ({min(fewer.values())} for {', '.join(fewer)}, on a CPU)"
    yield (
        f"{note}, with up to {MAX_CAPTIONS} captions of each for the loss. The bootstrap resamples "
        f"their videos in up to {MAX_BLOCKS} blocks."
    )
    if lacking := [name for name, own in variants.items() if LOSS not in own.intact]:
        yield f"no loss is given for {', '.join(lacking)}, since it is infinite or NaN."
    if data.seeds > 1:
        yield f"scores are the mean ± standard deviation over {data.seeds} seeds."
