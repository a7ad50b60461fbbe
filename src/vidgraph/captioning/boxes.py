"""Gives captions of a video file their boxes, with an open-vocabulary detector."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from vidgraph.captioning.choice import BoxOptions
from vidgraph.captioning.pretrained import NO_MOTION
from vidgraph.captioning.results import CaptionedSegment, NamedObject
from vidgraph.features.fetch import fetch_network
from vidgraph.features.open_vocabulary.detector import look_at_clip
from vidgraph.grounding.grounder import Grounder
from vidgraph.grounding.linking import Track
from vidgraph.grounding.phrases import Phrase, noun_phrases
from vidgraph.io.files import digest
from vidgraph.settings.data import SamplingSettings
from vidgraph.settings.extractors import BoxSettings
from vidgraph.video.index import Span, VideoIndex
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)
_SHORT_SIDE, _JPEG_QUALITY = 960, 95  # OWLv2 has the largest input.


class BoxFinder:
    def __init__(self, options: BoxOptions, device: torch.device) -> None:
        record = fetch_network("boxes", BoxSettings(model=options.detector))
        log.info("Finding boxes with %s at revision %s", record.folder, record.digest)
        self._grounder = Grounder(record, device, options.min_score)
        self.key = digest([record.digest, options.frames, self._grounder.min_score])
        self._sampling = SamplingSettings(
            options.frames, short_side=_SHORT_SIDE, jpeg_quality=_JPEG_QUALITY
        )

    def with_boxes(
        self,
        decoder: DecoderProcess,
        video: Path,
        index: VideoIndex,
        segments: Sequence[CaptionedSegment],
    ) -> Iterator[tuple[int, CaptionedSegment]]:
        """Each with its place in `segments`, as it is done. Equal spans share their pictures."""
        places: dict[Span, list[int]] = defaultdict(list)
        for place, segment in enumerate(segments):
            places[Span(segment.start, segment.end)].append(place)
        spans = list(places)
        sampled = decoder.stream(sample_video, video, index, spans, self._sampling, NO_MOTION)
        for number, arrays in sampled:
            span, clip = spans[number], SampledClip(arrays)
            # A frame's own time, so that a picture has one box, and not one for each sample.
            times = index.times[index.on_screen(clip.times)].clip(span.start).round(6).tolist()
            phrases = [noun_phrases(segments[place].caption) for place in places[span]]
            seen = look_at_clip(self._grounder.detector, clip) if any(phrases) else {}
            found = self._grounder.tracks(seen, phrases)
            for place, own, tracks in zip(places[span], phrases, found, strict=True):
                pairs = list(zip(own, tracks, strict=True))
                objects = tuple(_named(p, track, times, clip.size) for p, track in pairs if track)
                lacking = tuple(phrase.text for phrase, track in pairs if not track)
                yield place, replace(segments[place], objects=objects, unsupported=lacking)


def _named(phrase: Phrase, track: Track, times: list[float], size: tuple[int, int]) -> NamedObject:
    boxes = {times[n]: tuple(np.multiply(box, size * 2).round(1).tolist()) for n, box, _ in track}
    best = max(track, key=lambda sighting: sighting.score)
    time, absent = times[best.frame], tuple(sorted(set(times) - boxes.keys()))
    return NamedObject(
        phrase.word,
        time,
        boxes[time],
        phrase.position,
        tuple(boxes.items()),
        phrase.text,
        round(best.score, 4),
        absent,
    )
