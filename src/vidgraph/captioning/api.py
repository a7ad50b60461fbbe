"""Captions video files with a trained model. This is vidgraph's public Python API."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

from vidgraph.captioning.clips import ReadyClip, read_clips
from vidgraph.captioning.networks import FeatureNetworks
from vidgraph.captioning.results import CaptionedSegment, CaptionedVideo, Segment, captioned_segment
from vidgraph.errors import VidgraphError
from vidgraph.io.read_ahead import read_ahead
from vidgraph.models.inference import TrainedModel, describe_clip
from vidgraph.runtime.devices import choose_device
from vidgraph.video.worker import DEFAULT_TIMEOUT, DecoderProcess

MIN_WINDOW_SECONDS = 0.5


class VideoCaptioner:
    """Loads a model folder and its networks once.

    `window` cuts every video into equal parts of at most that many seconds. Without it, a video
    of up to a minute gets one caption, and a longer one a caption for every 20 seconds or so.
    `timeout` is how long decoding may make no progress. `trust_code` lets a folder that holds a
    model class of its own run it.
    """

    def __init__(
        self,
        model_folder: Path | str,
        device: str = "auto",
        *,
        window: float | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        trust_code: bool = False,
    ) -> None:
        if window is not None and not window >= MIN_WINDOW_SECONDS:
            raise VidgraphError(
                f"A window of {window:g} s is too short. Give {MIN_WINDOW_SECONDS} s or more."
            )
        self._model = TrainedModel.load(Path(model_folder), choose_device(device), trust_code)
        if (extraction := self._model.captioner.model_card.extraction) is None:
            raise VidgraphError(
                f"{model_folder} was trained on imported features. The networks that made them "
                "are not part of the release, so it can't caption a video file.\n"
                "Use a model from a run that extracted its features from videos."
            )
        self._extraction, self._window, self._timeout = extraction, window, timeout
        self._networks = FeatureNetworks(self._model, Path(model_folder), extraction)

    def caption(
        self, video: Path | str, segments: Sequence[Segment] | None = None
    ) -> list[CaptionedSegment]:
        """In order of time. Raises VidgraphError if the video or any (start, end) is bad."""
        [captioned] = self.caption_each([(video, segments)])
        if captioned.problems:
            raise VidgraphError("\n".join(captioned.problems))
        return captioned.segments

    def caption_each(
        self,
        videos: Iterable[tuple[Path | str, Sequence[Segment] | None]],
        on_progress: Callable[[int, int], object] | None = None,
    ) -> Generator[CaptionedVideo, None, None]:
        """Takes (video, segments) pairs. A bad video gets `problems`, and the rest are done.

        `on_progress` is told how many of the current video's segments are done, and their number.
        """
        decoder, done = DecoderProcess(self._timeout), list[CaptionedSegment]()
        events = (
            event
            for video, segments in videos
            for event in read_clips(decoder, Path(video), segments, self._window, self._extraction)
        )
        # The next clip is decoded while the networks have this one.
        ahead = read_ahead(lambda _: next(events, None), count(), 1, interrupt=decoder.interrupt)
        with decoder, closing(ahead):
            while event := next(ahead):
                if isinstance(event, ReadyClip):
                    said = describe_clip(self._model, self._networks.features(event.arrays))
                    done.append(captioned_segment(event.video, event.start, event.end, said))
                    if on_progress:
                        on_progress(len(done), event.siblings)
                else:
                    event.segments = sorted(done, key=lambda segment: (segment.start, segment.end))
                    yield event
                    done = []
