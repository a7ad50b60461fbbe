"""The settings of `vidgraph run captions`, which are the options of `vidgraph caption`."""

from dataclasses import dataclass
from typing import Literal

from vidgraph.settings.fields import setting
from vidgraph.settings.served import MAX_CONCURRENCY, MAX_FRAMES


@dataclass(frozen=True)
class CaptionSettings:
    videos: tuple[str, ...] = setting((), "Files and folders. They need no captions of yours.")
    model: str | None = setting(
        None, "As `--model`. A model folder of this project's run is trained first."
    )
    server: str | None = setting(None, "An OpenAI-compatible server, which has `model`.")
    concurrency: int | None = setting(None, "Each job's requests at once.", 1, MAX_CONCURRENCY)
    prompt: str | None = setting(None, "The instruction to a video-language model.")
    context: str | None = setting(None, "What the footage is about.")
    frames: int | None = setting(None, "That a pretrained model sees of a clip.", 1, MAX_FRAMES)
    format: Literal["text", "txt", "json", "jsonl", "csv", "srt", "vtt", "html"] = setting(
        "text", "Of each video's file. The review page is always written."
    )
    scenes: bool = setting(False, "Caption each shot.")
    window: float | None = setting(None, "Caption equal parts of at most these seconds.", 0.5)
    boxes: bool = setting(False, "Find each noun phrase in the video, with `boxes.model`.")
    check: bool = setting(False, "Compare each caption with its frames, and add `match`.")
    trust_code: bool = setting(False, "Run a model class that the folder holds.")
