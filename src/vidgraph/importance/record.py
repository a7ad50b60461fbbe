"""What each variant of a data set loses with an input corrupted. Planning imports this."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from vidgraph.io.files import Format
from vidgraph.metrics.scores import Difference
from vidgraph.settings.fields import convert

IMPORTANCE_FORMAT = Format("input-importance", 1)
LOSS, CIDER, COSINE = "loss", "CIDEr", "word cosine"
# Any other way to corrupt is named after the store that comes from another clip.
REVERSED, SHUFFLED_EDGES = "time reversed", "edges shuffled"

MAX_CLIPS, MAX_CAPTIONS = 256, 8  # The sample of the validation split, and of a clip's captions.
MAX_CLIPS_LARGE_ON_CPU = 32
# `losses` sums over its batch, so each unit of the bootstrap costs a forward pass.
MAX_BLOCKS = 20


@dataclass(frozen=True)
class VariantImportance:
    clips: int
    videos: int
    intact: dict[str, list[float]]  # By metric, for each seed, with no input corrupted.
    changes: list[Difference]  # Corrupted minus intact. `against` names how it was corrupted.

    def change(self, corruption: str, metric: str) -> Difference | None:
        return next(
            (d for d in self.changes if (d.against, d.metric) == (corruption, metric)), None
        )


@dataclass(frozen=True)
class Importance:
    variants: dict[str, VariantImportance]  # Empty with fewer than two validation videos.
    failed: dict[str, str] = field(default_factory=dict)  # The error that a user's class raised.

    def save(self, path: Path) -> None:
        IMPORTANCE_FORMAT.write(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Importance":
        return convert(cls, IMPORTANCE_FORMAT.read(path), str(path))
