"""The record of a data set's layout, and of what earlier releases had left in its folder."""

from dataclasses import dataclass, field
from pathlib import Path

from vidgraph.cache.file_keys import ALIASES_FILE, FileKeys
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format

LAYOUT_FORMAT, LAYOUT_FILE = Format("layout", 1), "layout.json"
LAYOUT = 4  # Raise it with each new migration step or changed default.


@dataclass
class Origin:
    """Layout 1 is that of 0.1, and 2 that of 0.2. From 3 on, a project records its own."""

    layout: int = LAYOUT  # The present one.
    oldest: int = LAYOUT  # Of any result here.
    found: int = LAYOUT  # The one that the last upgrade started from.
    begun: list[str] = field(default_factory=list)  # The variants that had begun to train by then.
    kept_rate: bool = False  # 0.2 had kept HAST's learning rate of 0.1.
    recorded: dict[str, list[str]] = field(default_factory=dict)  # Preset -> its overrides so far.

    @classmethod
    def of(cls, root: Path) -> "Origin":
        """Reads the record, or else tells the layout from the files."""
        kept = root / "kept"
        if (root / LAYOUT_FILE).exists():
            stored = LAYOUT_FORMAT.read(root / LAYOUT_FILE)
            if stored["layout"] > LAYOUT:
                raise VidgraphError(f"{root} was written by a later release. Upgrade vidgraph.")
            origin = cls(**stored)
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

    def save(self, root: Path) -> None:
        path = root / LAYOUT_FILE
        if not path.exists() or LAYOUT_FORMAT.read(path) != vars(self):
            LAYOUT_FORMAT.write(path, vars(self))


def _begun(root: Path) -> list[str]:
    """Return the variants that have weights or a checkpoint."""
    return sorted({p.name for name in ("trained", "checkpoints") for p in root.glob(f"{name}/*")})
