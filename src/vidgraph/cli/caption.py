"""Caption video files, or folders of them, with a pretrained model or one of your own."""

import argparse
import logging
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from vidgraph.captioning.formats import FORMATS
from vidgraph.cli import add_timeout
from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import one_line
from vidgraph.io.files import write_text

DEVICES = ("auto", "cpu", "cuda")
log = logging.getLogger(__name__)
_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO", help="a file, or a folder to search")
    add(
        "--model",
        help="a model folder of a run, a transformers folder or a name on huggingface.co "
        "(default: SmolVLM2 500M, a download of 2 GB)",
    )
    add("--prompt", metavar="TEXT", help="ask for a style, a length or a language")
    add("--frames", type=int, metavar="N", help="that a pretrained model sees of each clip")
    add("--format", choices=FORMATS, default="text", help="default: text")
    add("--out", type=Path, metavar="DIR", help="write a file for each video, and print nothing")
    add(
        "--draw", type=Path, metavar="DIR", help="write pictures and videos with captions and boxes"
    )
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
    add("--device", choices=DEVICES, default="auto", help="auto: a GPU if there is one")
    add("--trust-code", action="store_true", help="run a model class that the folder holds")
    add_timeout(parser)


def needs(arguments: argparse.Namespace) -> list[str]:
    from vidgraph.captioning.choice import libraries_for

    if not any(path.exists() for path in arguments.videos):
        return []  # `main` says so, before any environment is installed.
    return [*libraries_for(arguments.model), *(["matplotlib"] if arguments.draw else [])]


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.inputs import find_videos, read_segments

    # Whatever can be refused is refused before the networks take their time to load.
    stems, problems = find_videos(arguments.videos)
    videos: dict[Path, Any] = dict.fromkeys(stems)
    if stems and (table := arguments.segments):
        segments = read_segments(table, list(stems))
        videos = {video: segments[video] for video in stems if video in segments}
        problems += [
            f"{video}: no row of {table} names it. Add one, or leave the video out."
            for video in stems
            if video not in segments
        ]
    if not videos:
        raise VidgraphError("\n".join(problems))
    if arguments.format in ("srt", "vtt") and len(videos) > 1 and not arguments.out:
        raise VidgraphError(
            f"Subtitles belong to one video, and there are {len(videos)}. "
            "Add --out DIR, to get a file for each."
        )
    for folder in filter(None, (arguments.out, arguments.draw)):
        _check_writable(folder)
    for problem in problems:
        log.error("%s", problem)

    failed = len(problems) + _caption(arguments, videos, stems)
    if failed and (total := len(problems) + len(videos)) > 1:
        log.error("%d of %d videos had problems, which are named above.", failed, total)
    return 1 if failed else 0


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VidgraphError(
            f"{folder}: it can't be written to as a folder ({error.strerror}). Choose another."
        ) from error


def _caption(arguments: argparse.Namespace, videos: dict[Path, Any], stems: dict[Path, str]) -> int:
    """Returns how many videos had problems. Shows a bar on a terminal, and else a line a video."""
    from tqdm import tqdm

    from vidgraph.captioning.api import VideoCaptioner
    from vidgraph.video.worker import DecoderProcess

    def show(done: int, segments: int) -> None:
        bar.n = finished + done / segments
        bar.set_description_str(f"{finished} of {len(videos)} videos")

    names = ("prompt", "frames", "window", "timeout", "trust_code")
    options = {name: getattr(arguments, name) for name in names}
    captioner = VideoCaptioner(arguments.model, arguments.device, **options)
    render, finished, failed, gathered = FORMATS[arguments.format], 0, 0, []
    extension = "txt" if arguments.format == "text" else arguments.format
    with (
        DecoderProcess(arguments.timeout) as painter,
        tqdm(total=len(videos), bar_format=_BAR, disable=None, leave=False, smoothing=0) as bar,
        closing(captioner.caption_each(videos.items(), show)) as results,
    ):
        show(0, 1)
        for finished, done in enumerate(results, start=1):
            if not sys.stderr.isatty():
                log.info("[%d/%d] %s", finished, len(videos), one_line(str(done.path)))
            bar.clear()  # It makes way for what is printed.
            stem = stems[done.path]
            if arguments.out:
                if done.segments:
                    write_text(arguments.out / f"{stem}.{extension}", render(done.segments))
            elif arguments.format == "text":
                _print(render(done.segments))
            else:
                gathered += done.segments
            if arguments.draw and done.segments:
                from vidgraph.captioning.drawing import draw_video

                try:
                    painter.call(draw_video, done.path, done.segments, arguments.draw / stem)
                except VidgraphError as error:
                    done.problems.append(str(error))
            for problem in dict.fromkeys(done.problems):
                log.error("%s", problem)
            failed += bool(done.problems)
            show(0, 1)
    if not arguments.out:
        _print(render(gathered))
    return failed


def _print(text: str) -> None:
    """In UTF-8 whatever the locale, as JSON and WebVTT require."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
