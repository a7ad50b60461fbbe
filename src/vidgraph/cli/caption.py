"""Caption video files, or folders of them, with a trained model."""

import argparse
import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import one_line

if TYPE_CHECKING:
    from vidgraph.captioning.api import CaptionedVideo, VideoCaptioner

NEEDS: tuple[str, ...] = ("torch", "pytorchvideo", "timm", "h5py", "matplotlib", "safetensors")
log = logging.getLogger(__name__)
_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO", help="a file, or a folder to search")
    add("--model", required=True, type=Path, metavar="DIR", help="a model folder of a run")
    add(
        "--format",
        choices=("text", "json", "csv", "srt", "vtt"),
        default="text",
        help="default: text",
    )
    add("--out", type=Path, metavar="DIR", help="write a file for each video, and print nothing")
    add(
        "--draw", type=Path, metavar="DIR", help="write pictures and videos with captions and boxes"
    )
    cutting = parser.add_mutually_exclusive_group()
    cutting.add_argument(
        "--segments",
        type=Path,
        metavar="TABLE",
        help="caption the rows of a table: start, end and, for several videos, video",
    )
    cutting.add_argument(
        "--window",
        type=float,
        metavar="SECONDS",
        help="caption equal parts of at most this length (default: 20, for videos over a minute)",
    )
    add(
        "--device",
        choices=("auto", "cpu", "cuda"),
        default="auto",
        help="auto: a GPU if there is one",
    )
    add("--trust-code", action="store_true", help="run a model class that the folder holds")
    add(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="give up on a video when decoding makes no progress for this long (default: 60)",
    )


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.inputs import find_videos, read_segments

    # Whatever can be refused is refused before the networks take their time to load.
    stems, problems = find_videos(arguments.videos)
    if not stems:
        raise VidgraphError("\n".join(problems))
    videos: dict[Path, Any] = dict.fromkeys(stems)
    if table := arguments.segments:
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
    """Returns how many videos had problems."""
    from vidgraph.captioning.api import VideoCaptioner
    from vidgraph.captioning.drawing import draw_video
    from vidgraph.captioning.formats import FORMATS
    from vidgraph.io.files import write_text
    from vidgraph.video.worker import DecoderProcess

    captioner = VideoCaptioner(
        arguments.model,
        arguments.device,
        window=arguments.window,
        timeout=arguments.timeout,
        trust_code=arguments.trust_code,
    )
    render, failed, gathered = FORMATS[arguments.format], 0, []
    extension = "txt" if arguments.format == "text" else arguments.format
    with DecoderProcess(arguments.timeout) as painter:
        for done in _with_progress(captioner, videos):
            stem, problems = stems[done.path], done.problems
            if arguments.out:
                if done.segments:
                    write_text(arguments.out / f"{stem}.{extension}", render(done.segments))
            elif arguments.format == "text":
                _print(render(done.segments))
            else:
                gathered += done.segments
            if arguments.draw and done.segments:
                try:
                    painter.call(draw_video, done.path, done.segments, arguments.draw / stem)
                except VidgraphError as error:
                    problems = [*problems, str(error)]
            for problem in dict.fromkeys(problems):
                log.error("%s", problem)
            failed += bool(problems)
    if not arguments.out:
        _print(render(gathered))
    return failed


def _with_progress(
    captioner: "VideoCaptioner", videos: dict[Path, Any]
) -> Iterator["CaptionedVideo"]:
    """A bar on a terminal, which makes way for what the caller prints; else a line a video."""
    from tqdm import tqdm

    finished = 0
    with tqdm(total=len(videos), bar_format=_BAR, disable=None, leave=False, smoothing=0) as bar:

        def show(done: int, segments: int) -> None:
            bar.n = finished + done / segments
            bar.set_description_str(f"{finished} of {len(videos)} videos")

        show(0, 1)
        with closing(captioner.caption_each(videos.items(), show)) as results:
            for captioned in results:
                finished += 1
                if not sys.stderr.isatty():
                    log.info("[%d/%d] %s", finished, len(videos), one_line(str(captioned.path)))
                bar.clear()
                yield captioned
                show(0, 1)


def _print(text: str) -> None:
    """In UTF-8 whatever the locale, as JSON and WebVTT require."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
