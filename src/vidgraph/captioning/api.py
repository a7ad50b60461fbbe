"""Captions video files with a trained model. This is vidgraph's public Python API."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from vidgraph.captioning.clips import ClipReader, ReadyClip
from vidgraph.captioning.networks import FeatureNetworks
from vidgraph.captioning.results import CaptionedSegment, CaptionedVideo, Segment, captioned_segment
from vidgraph.errors import VidgraphError
from vidgraph.models.inference import TrainedModel, describe_clip
from vidgraph.runtime.devices import choose_device
from vidgraph.video.worker import DEFAULT_TIMEOUT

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
        extraction = self._model.card.extraction
        if extraction is None:
            raise VidgraphError(
                f"{model_folder} was trained on imported features. The networks that made them "
                "are not part of the release, so it can't caption a video file.\n"
                "Use a model from a run that extracted its features from videos."
            )
        self._reader = ClipReader(extraction.sampling, extraction.run, window, timeout)
        self._networks = FeatureNetworks(
            self._model, Path(model_folder), extraction.kept_neighbours
        )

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
        done: list[CaptionedSegment] = []
        with closing(self._reader.read((Path(v), segments) for v, segments in videos)) as events:
            for event in events:
                if isinstance(event, ReadyClip):
                    done.append(self._describe(event))
                    if on_progress:
                        on_progress(len(done), event.siblings)
                else:
                    done.sort(key=lambda segment: (segment.start, segment.end))
                    yield CaptionedVideo(event.video, done, event.problems)
                    done = []

    def _describe(self, clip: ReadyClip) -> CaptionedSegment:
        said = describe_clip(self._model, self._networks.features(clip.arrays))
        return captioned_segment(clip.video, clip.start, clip.end, said)
