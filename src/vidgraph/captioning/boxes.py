"""Decodes the frames in which to look for a caption's boxes, and hands them to the grounder."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from vidgraph.cache.fingerprint import SAMPLER_VERSION
from vidgraph.cache.keys import boxes_key
from vidgraph.captioning.backends.base import check_frames
from vidgraph.captioning.backends.local import TORCH_LIBRARIES
from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import extractor_of
from vidgraph.features.fetch import fetch_network, resolve_revision
from vidgraph.predictions import Prediction
from vidgraph.settings.data import SamplingSettings
from vidgraph.settings.extractors import BoxSettings
from vidgraph.video.index import VideoIndex
from vidgraph.video.worker import DecoderProcess

if TYPE_CHECKING:
    from vidgraph.grounding.grounder import Grounder

log = logging.getLogger(__name__)
# Bump it when the same caption and frames get other boxes, or a detector another threshold.
GROUNDING_VERSION = 1
_SHORT_SIDE, _JPEG_QUALITY = 960, 95  # OWLv2 has the largest input.


@dataclass(frozen=True)
class BoxOptions:
    detector: str = BoxSettings.model  # A folder, or a name on huggingface.co.
    frames: int = 8  # Of each clip.
    min_score: float | None = None  # That a phrase's best box needs. None: the detector's own.

    def __post_init__(self) -> None:
        check_frames(self.frames)
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise VidgraphError(f"A box can't score {self.min_score:g}. Give 0 to 1.")


class BoxFinder:
    """Building one is cheap: the detector is loaded by `load`."""

    def __init__(self, options: BoxOptions, device: str) -> None:
        self.options, self._device = options, device
        self._settings = BoxSettings(model=str(options.detector))
        self._spec = extractor_of("boxes", self._settings)
        self._grounder: Grounder | None = None
        self.libraries = (*TORCH_LIBRARIES, *self._spec.libraries)

    @cached_property
    def revision(self) -> str:
        return resolve_revision("boxes", self._settings)

    @cached_property
    def key(self) -> str:
        """The key of all that boxes depend on but the video and the caption."""
        options, score = self.options, self.options.min_score
        return boxes_key(
            {
                "version": [SAMPLER_VERSION, self._spec.version, GROUNDING_VERSION],
                "revision": self.revision,
                "frames": options.frames,
                "min_score": score if score is None else float(score),
            }
        )

    def load(self) -> "Grounder":
        if self._grounder is None:
            # This refuses a wrong name before torch takes its seconds to load.
            log.info("Finding boxes with %s at revision %s", self.options.detector, self.revision)
            from vidgraph.grounding.grounder import Grounder
            from vidgraph.system.devices import choose_device

            device, record = choose_device(self._device), fetch_network("boxes", self._settings)
            self._grounder = Grounder(record, device, self.options.min_score)
        return self._grounder

    def with_boxes(
        self,
        decoder: DecoderProcess,
        video: Path,
        index: VideoIndex,
        segments: Sequence[Prediction],
    ) -> Iterator[tuple[int, Prediction]]:
        """Yield each segment, with its place in `segments`, as soon as it has its boxes."""
        from vidgraph.captioning.clips import sample_segments
        from vidgraph.features.open_vocabulary.detector import look_at_clip

        grounder, frames = self.load(), self.options.frames
        sampling = SamplingSettings(frames, short_side=_SHORT_SIDE, jpeg_quality=_JPEG_QUALITY)
        for span, places, clip in sample_segments(decoder, video, index, segments, sampling):
            # A frame's own time, so that a picture has one box, and not one for each sample.
            times = index.times[index.on_screen(clip.times)].clip(span.start).round(6).tolist()
            own = [replace(segments[p], size=[*clip.size], times=times) for p in places]
            look = partial(look_at_clip, grounder.detector, clip)
            yield from zip(places, grounder.ground(own, look, decimals=1), strict=True)
