"""Checks captions against their frames: what `--check` does."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidgraph.cache.fingerprint import SAMPLER_VERSION
from vidgraph.cache.keys import step_key
from vidgraph.captioning.backends.local import TORCH_LIBRARIES
from vidgraph.captioning.clips import sample_segments
from vidgraph.predictions import Prediction
from vidgraph.settings.data import SamplingSettings
from vidgraph.video.index import VideoIndex
from vidgraph.video.sampled import SampledClip
from vidgraph.video.scan.flags import BLANK
from vidgraph.video.worker import DecoderProcess

if TYPE_CHECKING:
    from vidgraph.captioning.judge import Judge

log = logging.getLogger(__name__)
CHECK_VERSION = 1  # Bump it when the same caption and video get another match.
# The threshold holds for these weights, so the revision is fixed.
JUDGE = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
MIN_MATCH = 0.053  # 7% of true captions score less, on validation clips.
DOUBTFUL = "doubtful"
SAMPLING = SamplingSettings(frames=4, short_side=256, jpeg_quality=95)


class Checker:
    """Building one is cheap: the network is loaded by `load`."""

    libraries = (*TORCH_LIBRARIES, "transformers")

    def __init__(self, device: str) -> None:
        self.key = step_key("match", SAMPLER_VERSION, CHECK_VERSION, JUDGE)
        self._device = device
        self._judge: Judge | None = None

    @property
    def loaded(self) -> bool:
        return self._judge is not None

    def fetch(self) -> Path:
        """Return the network's folder, after downloading it if need be."""
        from vidgraph.weights.hub import fetch_model

        return fetch_model(JUDGE)[0]

    def load(self) -> "Judge":
        if self._judge is None:
            from vidgraph.captioning.judge import Judge
            from vidgraph.system.devices import choose_device

            log.info("Comparing captions and frames with %s", JUDGE.partition("@")[0])
            device = choose_device(self._device)  # A wrong one is refused before the download.
            self._judge = Judge(self.fetch(), device)
        return self._judge

    def matches(
        self,
        decoder: DecoderProcess,
        video: Path,
        index: VideoIndex,
        segments: Sequence[Prediction],
    ) -> Iterator[tuple[int, float]]:
        """Yield each segment's place in `segments`, and its caption's cosine with its frames."""
        judge = self.load()
        for _, places, clip in sample_segments(decoder, video, index, segments, SAMPLING):
            seen = judge.embed_frames(distinct_frames(clip))
            for place in places:
                yield place, round(float(seen @ judge.embed_caption(segments[place].caption)), 4)


def distinct_frames(clip: SampledClip) -> list[np.ndarray]:
    pictures = clip.frame_pictures
    return [clip.frame(pictures.index(picture)) for picture in dict.fromkeys(pictures)]


def with_match(segment: Prediction, match: float | None) -> Prediction:
    """Return the segment with its match, and flagged if that is low. A blank one is in no doubt."""
    doubtful = match is not None and match < MIN_MATCH and BLANK not in segment.flags
    return replace(segment, match=match, flags=(*segment.flags, *([DOUBTFUL] if doubtful else [])))
