"""The cells and the notes that every table of scores has."""

from collections.abc import Collection, Iterator, Sequence

from vidgraph.metrics.scores import CONSTANT, SHUFFLED, Difference
from vidgraph.project.advice import leakage
from vidgraph.report.dataset_run import SPLIT_NAMES, DatasetRun, Summary, count
from vidgraph.report.table import BLANK, Cell

MATCH_NOTE = (
    "match is the cosine similarity of SigLIP 2's embeddings of a caption and of its clip's "
    f"frames. It uses no references, so compare it with that of {SHUFFLED}."
)
ONE_SEED = "With one seed, the intervals leave out the variation between seeds."


def state_of(reason: str) -> str:
    return "withheld" if reason.startswith("withheld") else "unavailable"


def score_cell(summary: Summary | None, digits: int = 1) -> Cell:
    if summary is None:
        return Cell(BLANK)
    if summary.mean is None:
        return Cell(state_of(summary.reason))
    text, numbers = f"{summary.mean:.{digits}f}", {"": summary.mean}
    if summary.spread is None:
        return Cell(text, numbers=numbers)
    return Cell(text, f"± {summary.spread:.{digits}f}", numbers | {"sd": summary.spread})


def signed(number: float, digits: int = 1) -> str:
    """What rounds to zero has no sign."""
    return f"{number:+.{digits}f}".replace("-", "−") if round(number, digits) else f"{0:.{digits}f}"


def difference_cell(
    found: Difference | None, significant: Collection[Difference], digits: int = 1
) -> Cell:
    if found is None:
        return Cell(BLANK)
    numbers = {"difference": found.value, "low": found.low, "high": found.high}
    value, low, high = (signed(number, digits) for number in numbers.values())
    bold = found in significant and bool(round(found.value, digits))
    return Cell(value, f"[{low}, {high}]", numbers | {"p": found.p}, bold)


def lost_to_holm(cell: Cell) -> bool:
    """Return whether a difference's interval excludes zero, although it is not significant."""
    excludes_zero = cell.numbers.get("low", 0) * cell.numbers.get("high", 0) > 0
    return excludes_zero and not cell.bold and cell.text.startswith(("+", "−"))


def duplicates(data: DatasetRun) -> dict[str, str]:
    """Map each variant that shares its model with an earlier one to the first of them."""
    first = {data.variants[name].trained_as: name for name in data.trained(data.variants)}
    firsts = {name: first[variant.trained_as] for name, variant in data.variants.items()}
    return {name: other for name, other in firsts.items() if other != name}


def interval_note(datasets: Sequence[DatasetRun], whose: str = "this table's") -> str:
    note = (
        "Each 95% interval accounts for the sample of videos (by a paired bootstrap) and of "
        f"seeds. A bold difference is significant at 5% after Holm's correction for {whose} "
        "comparisons, so an interval can exclude zero without being bold."
    )
    return f"{note} {ONE_SEED}" if any(data.seeds == 1 for data in datasets) else note


def data_notes(data: DatasetRun, split: str) -> Iterator[str]:
    """Each follows the data set's name and a colon."""
    corpus = data.corpus
    clips = count(len(corpus.split(split)), f"{SPLIT_NAMES[split]} clip")
    yield f"{clips}. Scores are in percent, " + (
        "from one seed, so there is no standard deviation."
        if data.seeds == 1
        else f"as the mean ± standard deviation over {data.seeds} seeds."
    )
    if corpus.generated:
        yield "the clips are generated, so these scores say nothing about real video."
    if corpus.absent:
        total = len(corpus.clips) + len(corpus.left_out) + corpus.absent
        yield (
            f"this is a subset, without the videos of {corpus.absent:,} of the {total:,} clips, so "
            "its scores are not comparable with those of the whole data set."
        )
    if corpus.left_out:
        yield f"{count(len(corpus.left_out), 'clip')} left out; report.html lists why."
    if warning := leakage(corpus):
        yield warning
    yield from empty_caption_notes(data, split)


def empty_caption_notes(data: DatasetRun, split: str) -> Iterator[str]:
    """Yield a note for each variant that left clips without a caption, as a server may."""
    clips = count(len(data.corpus.split(split)), f"{SPLIT_NAMES[split]} clip")
    for name, empty in data.measured.ranking.empty_captions.get(split, {}).items():
        yield f"{name} has no caption for {empty:,} of {clips}, and scores 0 on those."


def controls_note(data: DatasetRun) -> str:
    constant, source = data.measured.constant_caption, data.measured.shuffled_from
    says = f"{CONSTANT} says “{constant}” for every clip; " if constant else ""
    return f"{says}{SHUFFLED} shuffles the captions of {source} among the videos."
