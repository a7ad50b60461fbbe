"""The wording of the notes under a table. Those on one data set follow its name and a colon."""

from collections.abc import Sequence
from pathlib import Path

from vidgraph.corpus.types import Corpus
from vidgraph.metrics.recall import read_recall
from vidgraph.report.measured import SPLIT_NAMES, count
from vidgraph.scores import CONSTANT, SHUFFLED, RunScores

COMPONENTS = "CGO is the conditional graph operation, and LPA the latent proposal aggregation."
INTERVALS = (
    "Intervals are from a paired bootstrap over videos, of the mean over seeds. They show the "
    "uncertainty of the clips, not that of training. A difference is bold if its interval "
    "excludes zero."
)


def seeds(number: int) -> str:
    if number == 1:
        return "from one seed, so there is no spread."
    return f"as the mean ± standard deviation over {number} seeds."


def caveats(corpus: Corpus) -> list[str]:
    notes = []
    if corpus.generated:
        notes.append("the clips are generated, so these scores say nothing about real video.")
    if corpus.absent:
        total = len(corpus.clips) + len(corpus.left_out) + corpus.absent
        notes.append(
            f"this is a subset, without the videos of {corpus.absent:,} of the {total:,} clips, "
            "so its scores don't compare with those of the whole data set."
        )
    if corpus.left_out:
        notes.append(f"{count(len(corpus.left_out), 'clip')} left out; report.html lists why.")
    return notes


def lacking(metrics: Sequence[str], reason: str) -> str:
    state = "withheld" if reason.startswith("withheld") else "unavailable"
    why = reason.removeprefix("withheld").strip(":. ")
    return f"{', '.join(metrics)} {state} ({why})."


def recall(path: Path, split: str) -> list[str]:
    found = read_recall(path) if path.exists() else {}
    if split not in found:
        return []
    return [
        f"proposal recall is {found[split].recall:.1f}% of the {found[split].boxes:,} true "
        f"{SPLIT_NAMES[split]} boxes, so localization can reach {found[split].ceiling:.1f} at most."
    ]


def controls(scores: RunScores) -> str:
    return (
        f"{CONSTANT} says “{scores.constant_caption}” of every clip; {SHUFFLED} deals the "
        f"captions of {scores.shuffled_from} to the wrong clips."
    )
