"""Apply a caption folder's captions.csv to its subtitles, other files and review page.

It needs no model.
"""

import argparse
import logging
from pathlib import Path

from vidgraph.captioning.writers.formats import FORMATS
from vidgraph.cli import add_timeout

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="the --out folder of `vidgraph caption`")
    add("--format", choices=[*FORMATS], help="also write a file in this format for each video")
    add("--videos", type=Path, metavar="FOLDER", help="look here for videos that were moved")
    add_timeout(parser)


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.folder.folder import CaptionFolder

    folder = CaptionFolder(arguments.folder)
    if arguments.videos:
        log.info("Moved videos that were found: %d.", folder.find_videos(arguments.videos))
    return 1 if folder.update(arguments.format, timeout=arguments.timeout) else 0
