"""Every family's objective: likelihood, and the grounding losses where there are boxes."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.models.interface import Captioner, Captions, Clips
from vidgraph.settings.config import ComputeSettings
from vidgraph.training.distributed import Replicated, process_count, sum_over_processes
from vidgraph.training.optimiser import Optimiser
from vidgraph.training.schedules import learning_rate, teacher_chance

log = logging.getLogger(__name__)
LOSSES = ("words", "region_attention", "frame_attention", "classification")


@dataclass(frozen=True)
class Part:
    """As much of a step's batch as one process takes at a time."""

    clips: Clips
    captions: Captions
    filler: bool = False  # Keeps an idle process in step, and counts for nothing.


def half_precision(device: torch.device, compute: ComputeSettings) -> torch.dtype | None:
    if device.type != "cuda" or not compute.mixed_precision:
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16


def _compile(model: Captioner) -> None:
    """In place, so that the weights keep their names."""
    layers = model.worth_compiling()
    if not layers:
        log.warning("`compile` is set, but this variant has no layers that gain from it.")
    for layer in layers:
        layer.compile(dynamic=True)


class Objective:
    """Each loss is a sum divided by its count over the whole batch, so an update is the same
    however the batch is dealt to parts and processes."""

    method = "losses"  # The captioner's method that a step calls.

    def __init__(
        self, model: Captioner, device: torch.device, total_steps: int, compute: ComputeSettings
    ) -> None:
        self.model, self.device = model.to(device), device
        self.half = half_precision(device, compute)
        self.dtype = next(model.parameters()).dtype
        if compute.compile:
            _compile(model)
        self.replicated = Replicated(model, self.method, may_skip_weights=True)
        self.optimiser = Optimiser(model, model.recipe.train, self.half == torch.float16)

    def step(self, parts: list[Part], epoch: int, step: int) -> dict[str, Tensor]:
        """One update from this process's parts. Returns the whole batch's mean losses."""
        self.model.train()
        counts = self._counts(parts)
        means: dict[str, Tensor] = {}
        for number, part in enumerate(parts, start=1):
            with self.replicated.part(last=number == len(parts)):
                sums = self._generate(self.replicated.call, part, epoch)
                if unknown := sorted(sums.keys() - set(LOSSES)):
                    raise VidgraphError(
                        f"{type(self.model).__name__}.losses returns `{unknown[0]}`, which has no "
                        f"weight. Add it to one of: {', '.join(LOSSES)}."
                    )
                weights = {
                    name: getattr(getattr(self.model.recipe, "loss", None), name, 1.0)
                    for name in sums
                }
                shares = {name: value / counts[name] for name, value in sums.items()}
                self._backward(self.optimiser, part, shares, weights, means)
        self.optimiser.step(learning_rate(self.model.recipe.train, epoch))
        return self._report(means, LOSSES)

    def state_dict(self) -> dict[str, Tensor]:
        """All that a job needs to resume, but the captioner's weights and the random state."""
        return self.optimiser.state_dict("captioner")

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.optimiser.load_state_dict("captioner", state)

    def _generate(self, call: Callable[..., Any], part: Part, epoch: int) -> Any:
        dtype, clips = self.half or self.dtype, part.clips
        clips = replace(
            clips,
            appearance=clips.appearance.to(dtype),
            motion=clips.motion.to(dtype),
            regions=None if clips.regions is None else clips.regions.to(dtype),
        )
        with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
            return call(clips, part.captions, teacher_chance(self.model.recipe.train, epoch))

    def _counts(self, parts: list[Part]) -> dict[str, Tensor]:
        """What each sum is divided by. They stay on the device, so nothing waits for it."""
        real = [part.captions for part in parts if not part.filler]
        words = sum(int(captions.lengths.sum()) for captions in real)
        sentences = sum(len(captions.lengths) for captions in real)
        counts = torch.tensor([words, sentences, 0, 0]).to(self.device, non_blocking=True)
        for captions in real:
            if captions.positive is not None:
                regions = captions.positive.flatten(2).sum(dim=2)
                counts[2:] += torch.stack([(regions > 0).sum(), regions.sum()])
        by_word, by_caption, by_grounded, by_region = sum_over_processes(counts).clamp(min=1)
        divisors = (by_word, by_grounded, by_grounded, by_region)
        return dict(zip(LOSSES, divisors, strict=True)) | {"captions": by_caption}

    def _backward(
        self,
        optimiser: Optimiser,
        part: Part,
        shares: Mapping[str, Tensor],
        weights: Mapping[str, float],
        means: dict[str, Tensor],
    ) -> None:
        """Adds a part's shares of the mean losses to the gradients and to `means`."""
        # DistributedDataParallel averages over the processes, where we want their sum.
        scale = 0 if part.filler else process_count()
        terms = [share * (weights[name] * scale) for name, share in shares.items()]
        optimiser.backward(sum(terms[1:], terms[0]))
        for name, share in shares.items():
            means[name] = share.detach() * (not part.filler) + means.get(name, 0)

    def _report(self, means: dict[str, Tensor], names: Iterable[str]) -> dict[str, Tensor]:
        if process_count() == 1:
            return means
        # A process whose parts have no boxes may lack a loss that another has.
        nothing = torch.zeros_like(means["words"])
        every = {name: means.get(name, nothing) for name in names}
        totals = sum_over_processes(torch.stack(list(every.values())))
        return {name: total for name, total in zip(every, totals, strict=True) if name in means}
