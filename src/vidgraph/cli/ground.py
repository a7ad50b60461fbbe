"""Find a box for each noun phrase of existing captions."""

import argparse
import logging
from pathlib import Path

from vidgraph.captioning.boxes import BoxFinder
from vidgraph.captioning.writers.drawn import DRAWING_LIBRARIES
from vidgraph.captioning.writers.formats import PAGE, View
from vidgraph.cli import add_columns, add_device, add_timeout
from vidgraph.cli.box_options import add_box_options, box_options
from vidgraph.tables.chosen import Chosen

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "table",
        type=Path,
        metavar="TABLE",
        help="a table with the columns video and caption, and optionally start and end",
    )
    add(
        "--videos", type=Path, required=True, metavar="DIR", help="the folder of videos or pictures"
    )
    add("--format", choices=("json", "jsonl", PAGE), default="json", help="default: json")
    add("--draw", type=Path, metavar="DIR", help="write pictures and videos with the boxes")
    add_columns(parser)
    add_box_options(parser)
    add_device(parser)
    add_timeout(parser)


def needs(arguments: argparse.Namespace) -> list[str]:
    if not (arguments.table.exists() and arguments.videos.is_dir()):
        return []  # `main` says so, before any environment is installed.
    finder = BoxFinder(box_options(arguments), arguments.device)
    return [*finder.libraries, *(DRAWING_LIBRARIES if arguments.draw else ())]


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.check import Checker
    from vidgraph.captioning.ground import ground_table

    problems = ground_table(
        arguments.table,
        Chosen.of(arguments.columns),
        arguments.videos,
        BoxFinder(box_options(arguments), arguments.device),
        Checker(arguments.device) if arguments.check else None,
        View(arguments.format),
        arguments.draw,
        arguments.timeout,
    )
    if problems:
        log.error("Some rows had problems, which are named above, and so have no entry.")
    return 1 if problems else 0
