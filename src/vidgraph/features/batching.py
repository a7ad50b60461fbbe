"""What every extractor shares: prepared pictures go through a network in batches."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from vidgraph.cache.store import Arrays
from vidgraph.cache.store_writer import to_float16
from vidgraph.errors import VidgraphError
from vidgraph.system.onednn import faster_products
from vidgraph.video.sampled import SampledClip

logger = logging.getLogger(__name__)
CUDA_BATCH = 32
PADDING_SCORE = -1.0


class Extractor(ABC):
    """A batch never mixes clips, so on a CPU a clip's features don't depend on its neighbours."""

    half_precision: torch.dtype | None = None  # For autocast.

    def __init__(self, device: torch.device, cpu_batch: int) -> None:
        self.device = device
        self.batch_size = CUDA_BATCH if device.type == "cuda" else cpu_batch

    def use_mixed_precision(self) -> None:
        if self.device.type == "cuda":
            self.half_precision = torch.float16

    def pictures(self, clip: SampledClip) -> Iterator[np.ndarray]:
        return map(clip.step, range(clip.step_count))

    def prepare(self, pixels: np.ndarray) -> Tensor:
        """One of `pictures`, uint8 RGB [..., height, width, 3], as the network takes it."""
        raise NotImplementedError("An extractor needs `prepare`, or `inputs` of its own.")

    def inputs(self, clip: SampledClip) -> Iterator[Tensor]:
        """One tensor for each frame or time step. Work for the CPU, which another thread may do."""
        return map(self.prepare, self.pictures(clip))

    @abstractmethod
    def forward(self, batch: Tensor) -> dict[str, Tensor]:
        """Stacked inputs, already on the device, to stacked outputs. One is `features`."""

    def extract(self, clip: SampledClip, inputs: Iterable[Tensor] | None = None) -> Arrays:
        """The arrays that the stage's store holds. Pass `inputs` if they were prepared ahead."""
        return self.run(self.inputs(clip) if inputs is None else inputs)

    def run(self, inputs: Iterable[Tensor]) -> Arrays:
        """Returns the outputs for each input. One that repeats the last is not computed again."""
        rows: list[int] = []

        def distinct() -> Iterator[Tensor]:
            last, row = None, -1
            for prepared in inputs:
                if last is None or not torch.equal(prepared, last):
                    last, row = prepared, row + 1
                    yield prepared
                rows.append(row)

        parts = list(self._outputs(distinct()))
        arrays = {name: torch.cat([p[name] for p in parts])[rows].numpy() for name in parts[0]}
        return arrays | {"features": to_float16(arrays["features"], "these frames")}

    def _outputs(self, inputs: Iterable[Tensor]) -> Iterator[dict[str, Tensor]]:
        # Padding pictures to one size would change what the network sees.
        for _, alike in groupby(inputs, key=Tensor.size):
            while batch := list(islice(alike, self.batch_size)):  # noqa: B031
                # Retried outside this block: until it ends, the traceback holds the tensors.
                with suppress(torch.OutOfMemoryError):
                    yield self._run_batch(batch)
                    continue
                if len(batch) == 1:
                    raise VidgraphError(
                        f"The network runs out of memory on {self.device} even for one picture. "
                        "Choose a smaller model or input size, or another device."
                    )
                self.batch_size = len(batch) // 2
                logger.warning("Out of memory: going on with batches of %d.", self.batch_size)
                torch.cuda.empty_cache()
                yield from self._outputs(batch)

    def _run_batch(self, inputs: list[Tensor]) -> dict[str, Tensor]:
        outputs = self._run_in(self.half_precision, inputs)
        if self.half_precision and self.overflowed(outputs):
            logger.warning("A batch overflowed half precision, so it is done again in float32.")
            return self._run_in(None, inputs)
        return outputs

    def overflowed(self, outputs: dict[str, Tensor]) -> bool:
        return not all(output.isfinite().all() for output in outputs.values())

    @torch.inference_mode()
    @faster_products()
    def _run_in(self, dtype: torch.dtype | None, inputs: list[Tensor]) -> dict[str, Tensor]:
        on_gpu = self.device.type == "cuda"
        shape = (len(inputs), *inputs[0].shape)
        batch = torch.stack(
            inputs, out=torch.empty(shape, dtype=inputs[0].dtype, pin_memory=on_gpu)
        )
        with torch.autocast(self.device.type, dtype, enabled=dtype is not None):
            outputs = self.forward(batch.to(self.device, non_blocking=True))
        return {name: output.cpu() for name, output in outputs.items()}


class MotionExtractor(Extractor):
    def pictures(self, clip: SampledClip) -> Iterator[np.ndarray]:
        return map(clip.window, range(clip.step_count))


class RegionExtractor(Extractor):
    """Finds a fixed number of regions in each frame, best first."""

    def __init__(self, device: torch.device, cpu_batch: int, count: int, background: int) -> None:
        super().__init__(device, cpu_batch)
        self.count, self.background = count, background

    def pictures(self, clip: SampledClip) -> Iterator[np.ndarray]:
        return map(clip.frame, range(clip.frame_count))

    def overflowed(self, outputs: dict[str, Tensor]) -> bool:
        """detectron2 drops proposals that aren't finite, and so finds nothing at all."""
        return super().overflowed(outputs) or bool((outputs["scores"][:, 0] < 0).any())

    def detect(self, images: Iterable[np.ndarray]) -> Arrays:
        """`features`, `boxes`, `classes` and `scores` as in a store, for pictures of any sizes."""
        return self.run(map(self.prepare, images))

    def extract(self, clip: SampledClip, inputs: Iterable[Tensor] | None = None) -> Arrays:
        place = {"size": np.array(clip.size, np.float32), "times": np.array(clip.times, np.float32)}
        return super().extract(clip, inputs) | place

    def best(
        self,
        features: Float[Tensor, "found dim"],
        boxes: Float[Tensor, "found 4"],
        classes: Int[Tensor, " found"],
        scores: Float[Tensor, " found"],
    ) -> dict[str, Tensor]:
        """Exactly `count` of one picture's regions. Boxes are corners, as shares of the picture."""
        order = scores.argsort(descending=True, stable=True)[: self.count]

        def padded(values: Tensor, filler: float) -> Tensor:
            padding = values.new_full((self.count - len(order), *values.shape[1:]), filler)
            return torch.cat([values[order], padding])

        return {
            "features": padded(features.float(), 0),
            "boxes": padded(boxes.float().clamp(0, 1), 0),
            "classes": padded(classes.to(torch.int16), self.background),
            "scores": padded(scores.float(), PADDING_SCORE),
        }
