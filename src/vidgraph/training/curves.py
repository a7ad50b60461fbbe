"""Writes a training's curves for TensorBoard, as it goes."""

import logging
from collections.abc import Mapping
from pathlib import Path

log = logging.getLogger(__name__)
_FLUSH_SECONDS = 10


class Curves:
    def __init__(self, folder: Path | None, key: str, step: int) -> None:
        """What another training left in `folder` goes, and so does what came after `step`."""
        self._writer = None
        if folder is None:
            return
        for events in folder.glob("events.*"):
            if not step or events.suffix != f".{key}":
                events.unlink()
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            log.warning("This environment lacks `tensorboard`, so no curves are written for it.")
            return
        self._writer = SummaryWriter(
            str(folder), purge_step=step + 1, flush_secs=_FLUSH_SECONDS, filename_suffix=f".{key}"
        )

    def add(self, name: str, value: float, step: int) -> None:
        if self._writer:
            self._writer.add_scalar(name, value, step)

    def add_losses(self, means: Mapping[str, float], step: int) -> None:
        """Over the epoch so far."""
        for name, value in means.items():
            self.add(f"training/{name}", value, step)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
