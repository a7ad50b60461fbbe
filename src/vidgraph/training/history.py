"""How a training went. It lies in the model folder as `history.json`."""

from dataclasses import asdict, dataclass
from pathlib import Path

from vidgraph.io.files import Format

HISTORY_FORMAT = Format("history", 1)


@dataclass(frozen=True)
class Epoch:
    epoch: int  # From 1.
    losses: dict[str, float]  # Means over its steps: `words`, and any others.
    cider: float | None  # On the validation split, in percent; None if it was not validated.


@dataclass(frozen=True)
class History:
    epochs: list[Epoch]
    best_epoch: int
    device: str

    def save(self, model: Path) -> None:
        HISTORY_FORMAT.write(model / "history.json", asdict(self), indent=1)

    @classmethod
    def load(cls, model: Path) -> "History":
        stored = HISTORY_FORMAT.read(model / "history.json")
        stored["epochs"] = [Epoch(**epoch) for epoch in stored["epochs"]]
        return cls(**stored)
