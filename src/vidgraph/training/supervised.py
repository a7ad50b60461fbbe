"""One update from a batch. By default: likelihood, and grounding losses where there are boxes."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.models.base import TextCaptioner
from vidgraph.settings.config import ComputeSettings
from vidgraph.system.devices import has_bfloat16
from vidgraph.training.batches import MicroBatch
from vidgraph.training.distributed import process_count, replicated, sum_over_processes
from vidgraph.training.optimiser import Optimiser, annealing, learning_rate, teacher_forcing

log = logging.getLogger(__name__)


def half_precision(
    device: torch.device, compute: ComputeSettings, made_for_bfloat16: bool = False
) -> torch.dtype | None:
    if not compute.mixed_precision:
        return None
    if made_for_bfloat16:  # Such models overflow in float16.
        return torch.bfloat16 if has_bfloat16(device) else None
    if device.type != "cuda":
        return None
    return torch.bfloat16 if has_bfloat16(device) else torch.float16


class Objective:
    """The captioner's own losses. Another objective overrides `method`, `sums` and `counts`.

    Each loss is a sum divided by its count over the whole batch, so an update is the same
    however the batch is split into micro-batches and processes.
    """

    method = "losses"  # The captioner's method that `forward` calls.

    def __init__(
        self,
        model: TextCaptioner,
        device: torch.device,
        total_steps: int,
        compute: ComputeSettings,
        corpus: Corpus | None,
        options: Any,
    ) -> None:
        """Move the model to the device. `options` are of the class that the spec names."""
        self.half = half_precision(device, compute, model.made_for_bfloat16)
        self.model, self.device = model.place_model(device, self.half or torch.float32), device
        self.total_steps, self.options = total_steps, options
        self.corpus = corpus  # For rewards that need the references.
        self.dtype = next(model.parameters()).dtype
        if compute.compile:
            if not (layers := model.worth_compiling()):
                log.warning("`compile` is set, but this variant has no layers that gain from it.")
            for layer in layers:
                layer.compile(dynamic=True)  # In place, so that the weights keep their names.
        call = replicated(model, self.method, may_skip_weights=True)
        self.optimiser = Optimiser(model, call, model.recipe.train, self.half == torch.float16)

    def sums(self, batch: MicroBatch, epoch: int) -> dict[str, Tensor]:
        return self.forward(batch, batch.captions, teacher_forcing(self.model.recipe.train, epoch))

    def counts(self, batch: MicroBatch) -> Mapping[str, Tensor | int]:
        return self.model.loss_counts(batch.captions)

    def forward(self, batch: MicroBatch, *arguments: Any, learns: bool = True) -> Any:
        """Calls `method` with the clips and `arguments`, in the training's precision."""
        call = self.optimiser.call if learns else getattr(self.model, self.method)
        clips = self.model.cast_clips(batch.clips, self.half or self.dtype)
        with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
            return call(clips, *arguments)

    def step(self, batches: list[MicroBatch], epoch: int, step: int) -> dict[str, Tensor]:
        """One update from this process's micro-batches. Returns the whole batch's mean losses."""
        self.model.train()
        if self.method == "losses":  # The others read no captions.
            split = self.model.split_captions
            batches = [replace(b, captions=part) for b in batches for part in split(b.captions)]
        counts, rate = self._total_counts(batches), self._learning_rate(epoch, step)

        def shares(batch: MicroBatch) -> dict[str, Tensor]:
            sums = self.sums(batch, epoch)
            if unknown := sorted(sums.keys() - counts.keys()):
                raise VidgraphError(
                    f"{type(self.model).__name__}.losses returns `{unknown[0]}`, which has no "
                    f"weight. Add it to one of: {', '.join(counts)}."
                )
            return {name: value / counts[name] for name, value in sums.items()}

        means = self.optimiser.update(batches, shares, self.model.loss_weights(), rate)
        return self._report(means, counts)

    def state_dict(self) -> dict[str, Tensor]:
        """All that a job needs to resume, but the captioner's weights and the random state."""
        return self.optimiser.state_dict("captioner")

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.optimiser.load_state_dict("captioner", state)

    def _learning_rate(self, epoch: int, step: int) -> float:
        train = self.model.recipe.train
        factor = annealing(step, self.total_steps) if train.anneal else 1
        return learning_rate(train, epoch) * factor

    def _total_counts(self, batches: list[MicroBatch]) -> dict[str, Tensor]:
        """What each sum is divided by. They stay on the device, so nothing waits for it."""
        rows = []
        for batch in batches:
            counts = self.counts(batch)
            row = [torch.as_tensor(n).to(self.device, non_blocking=True) for n in counts.values()]
            rows.append(torch.stack(row) * (not batch.filler))
        totals = sum_over_processes(torch.stack(rows).sum(dim=0)).clamp(min=1)
        return dict(zip(counts, totals, strict=True))

    def _report(self, means: dict[str, Tensor], names: Iterable[str]) -> dict[str, Tensor]:
        if process_count() == 1:
            return means
        # A process whose batches have no boxes may lack a loss that another has.
        nothing = torch.zeros_like(next(iter(means.values())))
        every = {name: means.get(name, nothing) for name in names}
        totals = sum_over_processes(torch.stack(list(every.values())))
        return {name: total for name, total in zip(every, totals, strict=True) if name in means}
