"""The settings of `vidgraph run captions`, which are the options of `vidgraph caption`."""

from dataclasses import dataclass
from typing import Literal

from vidgraph.settings.fields import setting
from vidgraph.settings.served import MAX_CONCURRENCY, MAX_FRAMES


@dataclass(frozen=True)
class CaptionSettings:
    videos: tuple[str, ...] = setting((), "The files and folders to caption.")
    model: str | None = setting(
        None, "As `--model`. A model folder of this project's run is trained first."
    )
    server: str | None = setting(None, "The URL of an OpenAI-compatible server.")
    concurrency: int | None = setting(None, "Concurrent requests per job.", 1, MAX_CONCURRENCY)
    prompt: str | None = setting(None, "The instruction to a video-language model.")
    context: str | None = setting(None, "What the footage is about.")
    hints: bool = setting(True, "Without a `context`, let similar segments give each other hints.")
    frames: int | None = setting(None, "Frames per clip, for a pretrained model.", 1, MAX_FRAMES)
    format: Literal["text", "txt", "json", "jsonl", "csv", "srt", "vtt", "html"] = setting(
        "text", "The format of each video's file. The review page is always written."
    )
    scenes: bool = setting(False, "Caption each shot.")
    window: float | None = setting(None, "The longest window to caption, in seconds.", 0.5)
    boxes: bool = setting(False, "Find each noun phrase in the video, with `boxes.model`.")
    check: bool = setting(False, "Compare each caption with its frames, and add `match`.")
    trust_code: bool = setting(False, "Allow the model folder's own code to run.")
