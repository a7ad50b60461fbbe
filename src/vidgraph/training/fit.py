"""Trains one recipe with one seed. Every variant runs through this one loop."""

import logging
import math
import signal
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from vidgraph.errors import VidgraphError, is_out_of_memory
from vidgraph.io.escaping import one_line
from vidgraph.io.files import atomic, remove
from vidgraph.metrics.cider import quick_cider
from vidgraph.models.base import on_device
from vidgraph.models.card import FAMILY_FILE, NETWORKS, Epoch, History, ModelCard
from vidgraph.models.data import Data, Stores
from vidgraph.models.families import own_file, stages_read
from vidgraph.models.inference import BATCH_CLIPS, batches_of, family_class
from vidgraph.models.settings import DecodeSettings
from vidgraph.settings.config import ComputeSettings, Machine
from vidgraph.system.devices import choose_device
from vidgraph.system.memory import HalvingBatches
from vidgraph.system.onednn import faster_products
from vidgraph.system.pace import Pace
from vidgraph.training.batches import Batches, MicroBatch
from vidgraph.training.checkpoints import load_checkpoint, save_checkpoint
from vidgraph.training.curves import Curves
from vidgraph.training.distributed import process_count, process_group
from vidgraph.training.objectives import build_objective
from vidgraph.weights.network_folder import NetworkRecord

REPORT_SECONDS = 30.0
_MOST_ADDED_STOPS = 20
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Saving:
    folder: Path
    key: str
    every_seconds: float
    curves: Path | None = None  # For TensorBoard.


def fit(
    card: ModelCard, seed: int, data: Data, saving: Saving, machine: Machine, out: Path
) -> None:
    """Train a model into `out`. Under torchrun every process calls this, and rank 0 writes."""
    recipe, device = card.recipe, choose_device(machine.device)
    data = data.only(stages_read(recipe))
    with process_group(device) as leads:
        if origin := recipe.train.start_from:
            _compare_extractors(origin, data.stores)
        torch.manual_seed(seed)
        model = family_class(recipe).start_model(card, data)
        history = Training(Batches(model, data, seed), device, saving, machine.compute).run()
    if leads:
        with atomic(out) as draft:
            model.model_card.save(draft)
            history.save(draft)
            model.save_model(draft)
            if file := own_file(recipe.family):
                (draft / FAMILY_FILE).write_bytes(file.read_bytes())
        remove(saving.folder)
        if history.best_epoch:
            log.info("Kept epoch %d, the best on the validation split.", history.best_epoch)
        else:
            log.warning("Training made the model worse on validation, so it is kept as it started.")


def _compare_extractors(origin: str, stores: Stores) -> None:
    for path in sorted(Path(origin).expanduser().glob(f"{NETWORKS}/*.json")):
        store = stores.get(path.stem)
        if store and store.settings.get("network") != NetworkRecord.load(path).digest:
            log.warning("%s learned from another %s network than this run's.", origin, path.stem)


@dataclass
class Progress:
    step: int = 0  # Steps done, over all epochs.
    sums: dict[str, Tensor] = field(default_factory=dict)  # Of this epoch's losses.
    epochs: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    best_cider: float = -1.0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    start_cider: float | None = None


class Training:
    def __init__(
        self, batches: Batches, device: torch.device, saving: Saving, compute: ComputeSettings
    ) -> None:
        self.model, self.batches, self.device, self.saving = batches.model, batches, device, saving
        corpus = batches.data.corpus
        self.settings, self.validation = batches.settings, corpus.split("val")
        self.total = batches.epochs * batches.steps
        self.objective = build_objective(self.model, device, self.total, compute, corpus)
        self.rank, self.processes = dist.get_rank() if dist.is_initialized() else 0, process_count()
        self.progress, self.validation_batches = Progress(), HalvingBatches(BATCH_CLIPS)
        # Where `min_steps` adds many short epochs, only one in so many is validated and saved.
        self.stride = max(batches.epochs // max(self.settings.epochs, _MOST_ADDED_STOPS), 1)
        self.told_to_stop = False
        self.saved_at = self.reported_at = time.monotonic()

    def run(self) -> History:
        """Train, and leave the model with the weights that have the best validation CIDEr."""
        self._resume()
        folder = self.saving.curves if self.rank == 0 else None
        self.curves = Curves(folder, self.saving.key, self.progress.step)
        self.pace = Pace(self.total, self.progress.step)
        before = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "told_to_stop", True))
        try:
            if self.settings.keep_start and self.progress.start_cider is None:
                self.progress.start_cider, line = self._validate(0)
                log.info("before training%s", line)
                self._save()
            for epoch in range(len(self.progress.epochs), self.batches.epochs):
                self._train(epoch)
                self._finish(epoch)
        finally:
            self.curves.close()
            signal.signal(signal.SIGTERM, before)
        epochs = [Epoch(**epoch) for epoch in self.progress.epochs]
        self.model.restore_weights(self.progress.best_weights)
        return History(
            epochs, self.progress.best_epoch, self.device.type, self.progress.start_cider
        )

    def _train(self, epoch: int) -> None:
        progress, device = self.progress, self.device
        first = progress.step - epoch * self.batches.steps
        scheduled = epoch * self.settings.epochs // self.batches.epochs  # As if none were added.
        for batches in self.batches.epoch(epoch, first, device, self.rank, self.processes):
            self._seed_step()
            for name, loss in self._step(batches, scheduled).items():
                progress.sums[name] = progress.sums.get(name, 0) + loss
            progress.step += 1
            now = time.monotonic()
            if self.told_to_stop or now - self.saved_at >= self.saving.every_seconds:
                self._save()
            if now - self.reported_at >= REPORT_SECONDS:
                self.reported_at = now
                means = self._mean_losses(progress.step - epoch * self.batches.steps)
                self.curves.add_losses(means, progress.step)
                left = self.pace.left(progress.step)
                log.info("step %d/%d  %s  (%s)", progress.step, self.total, _losses(means), left)

    def _step(self, batches: list[MicroBatch], epoch: int) -> dict[str, Tensor]:
        try:
            return self.objective.step(batches, epoch, self.progress.step)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            raise VidgraphError(
                f"Out of memory at step {self.progress.step}. {self._memory_cure(batches)}"
            ) from error

    def _memory_cure(self, batches: list[MicroBatch]) -> str:
        if (clips := max(len(batch.ids) for batch in batches)) > 1:
            return (
                f"A micro-batch has {clips} clips. "
                f"Raise `train.accumulate` from {self.settings.accumulate}, to make it smaller."
            )
        return (
            "A micro-batch has only one clip. Lower `sampling.frames` or `sampling.short_side`, "
            "choose a smaller model, or give the job more memory."
        )

    def _seed_step(self) -> None:
        """The random state follows from the step, so it resumes with it, in every process."""
        entropy = np.random.SeedSequence([self.batches.seed, self.progress.step, self.rank])
        seed = int(entropy.generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _mean_losses(self, steps: int) -> dict[str, float]:
        means = {name: float(total) / steps for name, total in self.progress.sums.items()}
        for name, value in means.items():
            if not math.isfinite(value):
                raise self._diverged(f"The `{name}` loss became {value}")
        return means

    def _diverged(self, what: str) -> VidgraphError:
        cure = "Lower `train.learning_rate`, or set `train.clip_norm`, and run again."
        return VidgraphError(f"{what} by step {self.progress.step}. {cure}")

    def _finish(self, epoch: int) -> None:
        progress, number = self.progress, epoch + 1
        means, cider, line = self._mean_losses(self.batches.steps), None, ""
        last = number == self.batches.epochs
        self.curves.add_losses(means, progress.step)
        if number % (self.settings.validate_every * self.stride) == 0 or last:
            cider, line = self._validate(number)
        progress.epochs.append(asdict(Epoch(number, means, cider)))
        progress.sums = {}
        if number % self.stride == 0 or last:
            log.info("epoch %d/%d  %s%s", number, self.batches.epochs, _losses(means), line)
            self._save()

    def _validate(self, epoch: int) -> tuple[float, str]:
        """Keep the weights if they are the best so far. Return their CIDEr and a log line."""
        progress, said = self.progress, self._describe_validation()
        cider = quick_cider(said, {c.id: [x.text for x in c.captions] for c in self.validation})
        self.curves.add("validation/CIDEr", cider, progress.step)
        if cider >= progress.best_cider:
            progress.best_cider, progress.best_epoch = cider, epoch
            weights = self.model.checkpoint_weights().items()
            progress.best_weights = {k: v.detach().to("cpu", copy=True) for k, v in weights}
        return cider, f'  val CIDEr {cider:.1f}  "{one_line(said[self.validation[0].id])}"'

    @torch.no_grad()
    @faster_products()
    def _describe_validation(self) -> dict[str, str]:
        model, ids = self.model.eval(), [clip.id for clip in self.validation]
        greedy = DecodeSettings(beam_size=1)  # Training never depends on `decode`.

        def describe(batch: list[str]) -> list[str]:
            clips = model.collate_clips(self.batches.data.stores, batch, self.device)
            return model.generate_captions(on_device(clips, self.device), greedy)

        own = [clip for batch in batches_of(ids)[self.rank :: self.processes] for clip in batch]
        said = dict(zip(own, self.validation_batches.map(describe, own), strict=True))
        if self.processes > 1:
            shares: list[Any] = [None] * self.processes
            dist.all_gather_object(shares, said)
            said = {clip: sentence for share in shares for clip, sentence in share.items()}
        return {clip: said[clip] for clip in ids}

    def _save(self) -> None:
        self.saved_at = time.monotonic()
        if self.rank > 0:
            return
        weights = self.model.checkpoint_weights()
        self._mean_losses(1)
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise self._diverged("The weights became NaN")
        state = {"weights": weights, "objective": self.objective.state_dict()}
        save_checkpoint(self.saving.folder, self.saving.key, state | vars(self.progress))
        if self.model.portable_checkpoints:
            self.model.save_model(self.saving.folder)
        if self.told_to_stop:
            raise VidgraphError(
                f"Stopped by SIGTERM at step {self.progress.step}. The same command resumes there."
            )

    def _resume(self) -> None:
        if state := load_checkpoint(self.saving.folder, self.saving.key):
            self.model.restore_weights(state.pop("weights"))
            self.objective.load_state_dict(state.pop("objective"))
            sums = {name: total.to(self.device) for name, total in state.pop("sums").items()}
            self.progress = Progress(sums=sums, **state)
            log.info("resumed at step %d", self.progress.step)


def _losses(means: dict[str, float]) -> str:
    return "loss: " + ", ".join(f"{name} {value:.3f}" for name, value in means.items())
