"""Every score of one data set. Values are in percent."""

from dataclasses import asdict, dataclass
from pathlib import Path

from vidgraph.io.files import Format
from vidgraph.settings.fields import convert

SCORES_FORMAT = Format("scores", 1)
CONSTANT, SHUFFLED = "constant-caption", "shuffled-video"
DOES_NOT_GROUND = "the model does not ground its words"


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
    """`variant` minus `against`, averaged over seeds, with a 95% paired bootstrap interval."""

    variant: str
    against: str
    split: str
    protocol: str
    metric: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class RunScores:
    scores: list[Score]
    differences: list[Difference]
    # Split -> variant -> example clip -> its CIDEr under seed 0.
    example_cider: dict[str, dict[str, dict[str, float]]]
    constant_caption: str
    shuffled_from: str  # The variant whose captions were shuffled.

    def save(self, path: Path) -> None:
        SCORES_FORMAT.write(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "RunScores":
        return convert(cls, SCORES_FORMAT.read(path), str(path))
