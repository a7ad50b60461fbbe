"""Caption video files, or folders of them, with a pretrained model, a served one or your own."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from vidgraph.captioning.writers.drawn import DRAWING_LIBRARIES
from vidgraph.captioning.writers.formats import FORMATS, PAGE
from vidgraph.cli import add_device, add_timeout
from vidgraph.cli.box_options import add_box_options, box_options
from vidgraph.settings.served import CONCURRENCY, EXAMPLE_URL, KEY_VARIABLE

if TYPE_CHECKING:
    from vidgraph.captioning.captioner import VideoCaptioner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO", help="a video, a picture, or a folder")
    add(
        "--model",
        help="a model folder of a run, a transformers folder or a name on huggingface.co "
        "(default: SmolVLM2 500M, a download of 2 GB); with --server, a model's name there",
    )
    add(
        "--server",
        metavar="URL",
        help=f"an OpenAI-compatible server, such as {EXAMPLE_URL}; a key goes in {KEY_VARIABLE}",
    )
    add("--concurrency", type=int, metavar="N", help=f"requests at once (default: {CONCURRENCY})")
    add("--prompt", metavar="TEXT", help="ask for a style or a length")
    add("--context", metavar="TEXT", help="tell the model what the footage is about")
    add("--no-hints", action="store_true", help="caption each segment without help from the others")
    add(
        "--frames",
        type=int,
        metavar="N",
        help="frames per clip, for a pretrained or served model",
    )
    add("--format", choices=[*FORMATS, PAGE], default="text", help="default: text")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="write a file for each video; skip those that are done",
    )
    add("--redo", action="store_true", help="with --out: redo what an earlier release captioned")
    add("--shard", metavar="I/N", help="with --out: do part I of N, counted from 0, on its own GPU")
    add(
        "--draw", type=Path, metavar="DIR", help="write pictures and videos with captions and boxes"
    )
    add("--boxes", action="store_true", help="find each noun phrase of a caption in the video")
    add_box_options(parser)
    add("--scenes", action="store_true", help="caption each shot")
    either = parser.add_mutually_exclusive_group().add_argument
    either(
        "--segments",
        type=Path,
        metavar="TABLE",
        help="caption the rows of a table: start, end and, for several videos, video",
    )
    either(
        "--window",
        type=float,
        metavar="SECONDS",
        help="caption equal parts of at most this length (default: 20, for videos over a minute)",
    )
    add_device(parser)
    add("--float32", action="store_true", help="caption in full precision, which can be slower")
    add("--trust-code", action="store_true", help="run a model class that the folder holds")
    add_timeout(parser)


def needs(arguments: argparse.Namespace) -> list[str]:
    if not any(path.exists() for path in arguments.videos):
        return []  # `main` says so, before any environment is installed.
    return [*_captioner(arguments).libraries, *(DRAWING_LIBRARIES if arguments.draw else ())]


def _captioner(arguments: argparse.Namespace) -> "VideoCaptioner":
    from vidgraph.captioning.captioner import VideoCaptioner

    # An option of the boxes asks for them.
    given = (arguments.detector, arguments.box_frames, arguments.min_score)
    boxes = arguments.boxes or any(value is not None for value in given)
    return VideoCaptioner(
        arguments.model,
        arguments.device,
        server=arguments.server,
        concurrency=arguments.concurrency,
        prompt=arguments.prompt,
        context=arguments.context,
        hints=not arguments.no_hints,
        check=arguments.check,
        frames=arguments.frames,
        boxes=boxes and box_options(arguments),
        scenes=arguments.scenes,
        window=arguments.window,
        timeout=arguments.timeout,
        trust_code=arguments.trust_code,
        mixed_precision=not arguments.float32,
        lazy=True,
    )


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.job import CaptionJob

    job = CaptionJob(
        _captioner(arguments),
        arguments.videos,
        arguments.out,
        format=arguments.format,
        draw=arguments.draw,
        segments=arguments.segments,
        shard=arguments.shard,
        redo=arguments.redo,
    )
    if arguments.shard:
        job.claim_gpu()
    return 1 if job.run() else 0
