"""The record of a data set's layout, and of what earlier releases had left in its folder."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vidgraph.cache.file_keys import ALIASES_FILE, FileKeys
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format
from vidgraph.models.card import CARD_FILE, MODEL_FORMAT

LAYOUT_FORMAT, LAYOUT_FILE = Format("layout", 1), "layout.json"
LAYOUT = 5  # Raise it with each new migration step or changed default.


@dataclass
class Origin:
    """Layout 1 is that of 0.1, and 2 that of 0.2. From 3 on, a project records its own."""

    layout: int = LAYOUT  # The present one.
    oldest: int = LAYOUT  # Of any result here.
    found: int = LAYOUT  # The one that the first upgrade started from.
    # The variants and families that had begun to train by the last upgrade.
    begun: list[str] = field(default_factory=list)
    kept_rate: bool = False  # 0.2 had kept HAST's learning rate of 0.1.
    recorded: dict[str, list[str]] = field(default_factory=dict)  # Preset -> its overrides so far.
    declined: list[str] = field(default_factory=list)  # The overrides that the user has deleted.
    # For those of `begun` that began under a later layout than `found`, that one.
    since: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, root: Path) -> "Origin":
        """Reads the record, or else tells the layout from the files."""
        kept = root / "kept"
        if (root / LAYOUT_FILE).exists():
            stored = LAYOUT_FORMAT.read(root / LAYOUT_FILE)
            if stored["layout"] > LAYOUT:
                raise VidgraphError(f"{root} was written by a later release. Upgrade vidgraph.")
            origin = cls(**stored)
            if origin.found < origin.layout < LAYOUT:
                new = [name for name in _begun(root) if name not in origin.begun]
                origin.since |= dict.fromkeys(new, origin.layout)
            if origin.layout < LAYOUT:
                origin.begun = sorted({*origin.begun, *_begun(root)})
            return origin
        if (kept / ALIASES_FILE).exists():  # Only the record was lost.
            return cls(oldest=2 if FileKeys(kept=kept).aliases else LAYOUT)
        if not any((root / name).exists() for name in ("kept", "stores", "trained")):
            return cls()
        layout = 2 if kept.exists() else 1
        oldest = 1 if (kept / "released").exists() else layout
        return cls(layout, oldest, layout, _begun(root), (root / "released-presets.json").exists())

    def first_layout(self, names: Iterable[str]) -> int:
        """Return the layout under which the first of these variants or families began to train."""
        begun = (name for name in names if name in self.begun)
        return min((self.since.get(name, self.found) for name in begun), default=LAYOUT)

    def save(self, root: Path) -> None:
        path = root / LAYOUT_FILE
        if not path.exists() or LAYOUT_FORMAT.read(path) != vars(self):
            LAYOUT_FORMAT.write(path, vars(self))


def _begun(root: Path) -> list[str]:
    """Return the variants that have weights or a checkpoint, and the families of all weights.

    A family still finds the paper of a variant that was renamed, or whose outputs were deleted.
    """
    names = {p.name for name in ("trained", "checkpoints") for p in root.glob(f"{name}/*")}
    for folder in (*root.glob("trained/*/seed*/"), *root.glob("kept/trained/*/")):
        with suppress(VidgraphError, LookupError, TypeError):  # A damaged one is of no use.
            names.add(MODEL_FORMAT.read(folder / CARD_FILE)["recipe"]["family"])
    return sorted(names)
