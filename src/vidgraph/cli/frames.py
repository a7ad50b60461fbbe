"""Write the frames that the workflow samples from a video, as PNG files."""

import argparse
from pathlib import Path

from vidgraph.cli import add_timeout
from vidgraph.errors import VidgraphError

MAX_COUNT = 1000  # The names have three digits.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("video", type=Path, metavar="VIDEO", help="a video file")
    add(
        "--count",
        type=int,
        required=True,
        metavar="N",
        help="write the middle frames of N equal parts",
    )
    add("--start", default="", metavar="S", help="seconds or mm:ss (default: the first frame)")
    add("--end", default="", metavar="E", help="seconds or mm:ss (default: the video's end)")
    add("--out", type=Path, required=True, metavar="DIR", help="folder for 000.png, 001.png, ...")
    add_timeout(parser)


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.writers.files import keep_aside
    from vidgraph.io.files import atomic
    from vidgraph.tables.table import parse_seconds
    from vidgraph.video.index import span_of
    from vidgraph.video.pngs import is_replaceable, read_pngs
    from vidgraph.video.probe import index_video
    from vidgraph.video.worker import DecoderProcess

    video, count, out = arguments.video, arguments.count, arguments.out
    if not 1 <= count <= MAX_COUNT:
        raise VidgraphError(f"--count is {count}. Give a number from 1 to {MAX_COUNT}.")
    start, end = parse_seconds(arguments.start, "--start"), parse_seconds(arguments.end, "--end")
    with DecoderProcess(arguments.timeout) as decoder:
        index = decoder.call(index_video, video)
        numbers = index.on_screen(span_of(video, index, start, end).middles(count)).tolist()
        for place, png in enumerate(decoder.stream(read_pngs, video, index, numbers)):
            target = out / f"{place:03d}.png"
            try:
                if target.exists() and not is_replaceable(target, png):
                    keep_aside(target)
                with atomic(target) as draft:
                    draft.write_bytes(png)
            except OSError as error:
                raise VidgraphError(f"{target}: {error.strerror}. Choose another --out.") from error
            print(f"{target}\tframe {numbers[place]}\t{index.times[numbers[place]]:.3f} s")
    return 0
