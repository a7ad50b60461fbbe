"""Hard links to a finished training, by which a rerun with the same inputs costs nothing.

Snakemake deletes a job's output before it reruns: after a kill that came just too late, or when a
file upstream was remade as it was.
"""

from dataclasses import dataclass
from pathlib import Path

from vidgraph.io.files import atomic, link_tree, remove
from vidgraph.layout import Layout
from vidgraph.stamps import Stamp


def _model_stamp(layout: Layout, variant: str, seed: int) -> Path:
    return Stamp(f"model/{layout.dataset}/{variant}/seed{seed}").file("done")


def was_deleted(layout: Layout, variant: str, seed: int) -> bool:
    """Whoever deletes a model folder expects it to be trained again."""
    return _model_stamp(layout, variant, seed).exists() and not layout.model(variant, seed).exists()


@dataclass(frozen=True)
class KeptTraining:
    layout: Layout
    variant: str
    seed: int
    key: str  # Names the settings, the code and the data.

    @property
    def _output(self) -> Path:
        return self.layout.trained(self.variant, self.seed)

    @property
    def _folder(self) -> Path:
        return self._output.parent / ".resume" / self._output.name

    def keep(self) -> None:
        with atomic(self._folder) as draft:
            link_tree(self._output, draft / self.key)

    def restore(self) -> bool:
        if was_deleted(self.layout, self.variant, self.seed):
            remove(self._folder)
            _model_stamp(self.layout, self.variant, self.seed).unlink()
        if not (self._folder / self.key).is_dir():
            return False
        with atomic(self._output) as draft:
            link_tree(self._folder / self.key, draft)
        return True
