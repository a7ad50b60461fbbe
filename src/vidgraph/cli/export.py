"""Cut a caption folder's segments into a training set: clips, .txt files and metadata.jsonl."""

import argparse
from pathlib import Path

from vidgraph.captioning.export.options import KEEPABLE
from vidgraph.cli import add_timeout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a caption folder, from `vidgraph caption --out`")
    add("--to", type=Path, required=True, metavar="OUT", help="the folder for the training set")
    add(
        "--prefix",
        default="",
        metavar="TEXT",
        help="put this text, such as a trigger word, before each caption",
    )
    add("--camera", action="store_true", help="add the measured camera move to each caption")
    add("--checked", action="store_true", help="export only what a person accepted or corrected")
    add(
        "--keep",
        action="extend",
        type=lambda kinds: [kind.strip() for kind in kinds.split(",")],
        default=[],
        metavar="KIND,...",
        help=f"also export segments of these kinds: {', '.join(KEEPABLE)}",
    )
    add("--min-seconds", type=float, default=0, metavar="S", help="leave out shorter clips")
    add("--max-seconds", type=float, metavar="S", help="keep only the middle of longer clips")
    add("--fps", metavar="RATE", help="a constant frame rate, such as 16 (default: the video's)")
    add(
        "--size",
        metavar="SIZE",
        help="the short side, such as 480, or a size to scale and crop to, such as 832x480",
    )
    add_timeout(parser)


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.export.job import export_clips

    options = {name: value for name, value in vars(arguments).items() if name != "command"}
    return 1 if export_clips(**options).problems else 0
