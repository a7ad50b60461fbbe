"""Find moments in a folder of videos, by what they show."""

import argparse
import logging
import sys
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING

from vidgraph.cli import add_device, add_timeout
from vidgraph.io.files import cache_folder, write_text

if TYPE_CHECKING:
    from vidgraph.captioning.search.searcher import VideoSearch

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("queries", nargs="+", metavar="QUERY", help='each in quotes, as in "slicing an onion"')
    add(
        "--videos",
        type=Path,
        required=True,
        metavar="DIR",
        help="a folder of videos, or a caption folder",
    )
    add("--top", type=int, default=10, metavar="N", help="hits for each query (default: 10)")
    add(
        "--format",
        choices=("text", "json", "html"),
        default="text",
        help="html opens a page, or prints it if the output is redirected (default: text)",
    )
    add_device(parser)
    add_timeout(parser)


def needs(arguments: argparse.Namespace) -> tuple[str, ...]:
    return _search(arguments).libraries  # Bad input is refused before any environment is installed.


def _search(arguments: argparse.Namespace) -> "VideoSearch":
    from vidgraph.captioning.search.searcher import VideoSearch, check_request

    check_request(arguments.queries, arguments.top)
    return VideoSearch(arguments.videos, arguments.device, timeout=arguments.timeout)


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.captioning.search.output import as_json, as_page, as_table

    search, queries = _search(arguments), dict.fromkeys(arguments.queries)
    hits = [hit for query in queries for hit in search.find(query, arguments.top)]
    if arguments.format != "html":
        _print(as_json(hits) if arguments.format == "json" else as_table(hits))
    elif not sys.stdout.isatty():
        _print(as_page(hits, search.folder, Path.cwd(), arguments.timeout))
    else:
        page = cache_folder() / "search" / "hits.html"
        write_text(page, as_page(hits, search.folder, page.parent, arguments.timeout))
        log.info("The hits are in %s. For a page to keep, add `> hits.html`.", page)
        webbrowser.open(page.as_uri())
    return 1 if search.problems else 0


def _print(text: str) -> None:
    sys.stdout.buffer.write(text.encode())  # UTF-8 whatever the locale, as the page declares.
    sys.stdout.flush()
