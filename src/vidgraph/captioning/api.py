"""Captions video files with a pretrained or a trained model. This is the public Python API."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vidgraph.captioning.choice import INSTALL, libraries_for, pretrained_name
from vidgraph.errors import VidgraphError
from vidgraph.io.files import is_out_of_memory
from vidgraph.io.read_ahead import read_ahead
from vidgraph.models.card import ModelCard
from vidgraph.video.worker import DEFAULT_TIMEOUT, DecoderProcess

try:
    from vidgraph.captioning.clips import ReadyClip, read_clips
    from vidgraph.captioning.networks import FeatureNetworks
    from vidgraph.captioning.pretrained import write_pretrained
    from vidgraph.captioning.results import (
        CaptionedSegment,
        CaptionedVideo,
        Segment,
        captioned_segment,
    )
    from vidgraph.models.inference import TrainedModel, describe_clip
    from vidgraph.runtime.devices import choose_device
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        f"Captioning needs `{missing.name}` and other libraries. {INSTALL}", name=missing.name
    ) from None

MIN_WINDOW_SECONDS = 0.5
MAX_FRAMES = 64


class VideoCaptioner:
    """Loads a model and its networks once.

    `model_folder` is a model folder of a run, a transformers folder or a name on huggingface.co.
    Without it, the default pretrained model is used. `prompt` is the instruction to a
    video-language model, and `frames` how many frames of a clip a pretrained one sees.

    `window` cuts every video into equal parts of at most that many seconds. Without it, a video
    of up to a minute gets one caption, and a longer one a caption for every 20 seconds or so.
    `timeout` is how long decoding may make no progress. `trust_code` lets a folder that holds a
    model class of its own run it.
    """

    def __init__(
        self,
        model_folder: Path | str | None = None,
        device: str = "auto",
        *,
        prompt: str | None = None,
        frames: int | None = None,
        window: float | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        trust_code: bool = False,
    ) -> None:
        if window is not None and not window >= MIN_WINDOW_SECONDS:
            raise VidgraphError(
                f"A window of {window:g} s is too short. Give {MIN_WINDOW_SECONDS} s or more."
            )
        if frames is not None and not 1 <= frames <= MAX_FRAMES:
            raise VidgraphError(f"A clip can't have {frames} frames. Give 1 to {MAX_FRAMES}.")
        if prompt is not None and not prompt.strip():
            raise VidgraphError("The prompt is empty. Write an instruction, or leave it out.")
        if missing := [name for name in libraries_for(model_folder) if not find_spec(name)]:
            cure = "Use the environment in envs/." if "detectron2" in missing else INSTALL
            raise VidgraphError(f"This model needs {', '.join(missing)}. {cure}")
        self._window, self._timeout, chosen = window, timeout, choose_device(device)
        with TemporaryDirectory() as scratch, _memory_explained():
            if name := pretrained_name(model_folder):
                write_pretrained(name, frames, chosen, folder := Path(scratch, "model"))
            elif frames:
                raise VidgraphError(f"{model_folder} has its own number of frames. Leave that out.")
            else:
                folder = Path(str(model_folder)).expanduser()
            card = _instructed(ModelCard.load(folder), prompt, folder)
            if card.extraction is None:
                raise VidgraphError(
                    f"{folder} was trained on imported features. The networks that made them "
                    "are not part of the release, so it can't caption a video file.\n"
                    "Use a model from a run that extracted its features from videos."
                )
            self._extraction = card.extraction
            self._model = TrainedModel.load(folder, chosen, trust_code, card)
            self._networks = FeatureNetworks(self._model, folder, card.extraction)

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
        with decoder, closing(ahead), _memory_explained():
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


def _instructed(card: ModelCard, prompt: str | None, folder: Path) -> ModelCard:
    if prompt is None:
        return card
    settings: Any = getattr(card.recipe, "model", None)
    if not hasattr(settings, "prompt"):
        raise VidgraphError(
            f"{folder} is of the family `{card.recipe.family}`, which takes no prompt. "
            "Leave the prompt out, or use a video-language model."
        )
    if prompt == settings.prompt:
        return card
    # The length of its training captions doesn't bound the answer to another instruction.
    recipe = replace(card.recipe, model=replace(settings, prompt=prompt))
    return replace(card, recipe=recipe, details=card.details | {"limits": None})


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, VidgraphError) or not is_out_of_memory(error):
            raise
        raise VidgraphError(
            "There is too little memory for this model. Close other programs, or choose fewer "
            "frames or a smaller model, such as HuggingFaceTB/SmolVLM2-256M-Video-Instruct."
        ) from error
