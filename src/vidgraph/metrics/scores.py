"""Every score of one data set. Values are in percent."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from vidgraph.io.files import Format
from vidgraph.settings.fields import convert

SCORES_FORMAT = Format("scores", 2)  # Version 1 lacks the fields that have defaults.
CONSTANT, SHUFFLED = "constant-caption", "shuffled-video"
CONTROLS = (CONSTANT, SHUFFLED)
MATCH = "match"  # A metric of the corpus protocol, in the runs that set `scores.match`.
DOES_NOT_GROUND = "the model does not ground its words"
LEVEL = 0.05  # Of an interval, and of all the bold differences of a table together.


@dataclass(frozen=True)
class Score:
    variant: str
    seed: int
    split: str
    protocol: str  # corpus, activitynet or grounding.
    metric: str
    value: float | None
    reason: str = ""  # Why there is no value. It starts with `withheld` for withheld boxes.


@dataclass(frozen=True)
class Difference:
    """`variant` minus `against`, averaged over seeds, with a 95% interval over videos and seeds."""

    variant: str
    against: str  # Empty for the variant's own score.
    split: str
    protocol: str
    metric: str
    value: float
    low: float
    high: float
    p: float = 1.0  # Of this one comparison.


def significant(differences: Iterable[Difference], among: int = 0) -> set[Difference]:
    """By Holm's method, so that the chance of any false one is `LEVEL`."""
    ordered, found = sorted(differences, key=lambda one: one.p), set()
    for place, difference in enumerate(ordered):
        if difference.p > LEVEL / (max(len(ordered), among) - place):
            break
        found.add(difference)
    return found


@dataclass(frozen=True)
class Variety:
    """Means over seeds."""

    distinct: float  # Different sentences, as a share of the clips.
    vocabulary: float  # Different words.
    copied: float  # Captions that are a training sentence.
    alike: float  # Pairs of clips that get the same caption.
    commonest: str  # Under the seed with the fewest different ones.


@dataclass(frozen=True)
class Ranking:
    """By corpus CIDEr. Only the order comes from the validation split, and the rest from test."""

    order: list[str] = field(default_factory=list)
    validation: dict[str, float] = field(default_factory=dict)  # Of those that have a score.
    # Each one's own score, its difference from the first, and the controls' differences from it.
    intervals: list[Difference] = field(default_factory=list)
    variety: dict[str, Variety] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)  # A few clips -> the first's caption.
    references_alike: float = 0  # As `Variety.alike`, of each clip's first.
    # Variant -> an earlier one with the same caption for every validation and test clip.
    same_captions: dict[str, str] = field(default_factory=dict)
    # Split -> variant -> the most clips that it left without a caption under one seed.
    empty_captions: dict[str, dict[str, int]] = field(default_factory=dict)

    def significant(self) -> set[Difference]:
        """Tests the differences from the first. Chance helped to pick it, so all pairs count."""
        compared = [found for found in self.intervals if found.against in self.order[:1]]
        return significant(compared, math.comb(len(compared) + 1, 2))

    def find(self, variant: str, against: str = "") -> Difference | None:
        wanted = (d for d in self.intervals if (d.variant, d.against) == (variant, against))
        return next(wanted, None)


@dataclass(frozen=True)
class RunScores:
    scores: list[Score]
    differences: list[Difference]
    # Split -> variant -> clip -> its CIDEr under seed 0. Earlier releases kept only some clips.
    example_cider: dict[str, dict[str, dict[str, float]]]
    constant_caption: str
    shuffled_from: str  # The variant whose captions were shuffled.
    ranking: Ranking = field(default_factory=Ranking)

    def save(self, path: Path) -> None:
        SCORES_FORMAT.write(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "RunScores":
        return convert(cls, SCORES_FORMAT.read(path), str(path))
