"""Check a data set's captions and videos before a run.

The exit code is 1 if a row or a video would stop a run with this folder's config.yaml.
"""

import argparse
import io
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from vidgraph.cli import add_columns, add_timeout
from vidgraph.corpus.annotations import listing
from vidgraph.errors import VidgraphError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "captions",
        type=Path,
        metavar="CAPTIONS",
        help="your table of captions, or the folder of a public data set's annotations",
    )
    add("--videos", type=Path, metavar="DIR", help="check these videos too")
    add("--json", action="store_true", help="print every clip and finding as JSON")
    add_columns(parser)
    add_timeout(parser)


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.workflow.survey import survey  # Slow, and `vidgraph --help` imports this file.

    if not arguments.timeout > 0:
        raise VidgraphError(f"--timeout is {arguments.timeout:g}. Give a number above 0.")
    report, stopping = survey(
        arguments.captions, arguments.videos, arguments.timeout, arguments.columns
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Whatever the locale, and file names.
    print(json.dumps(report) if arguments.json else _as_text(report), flush=True)
    if stopping:
        count = f"{len(stopping):,} problem{'s' * (len(stopping) > 1)} would stop a run"
        print(f"{count}:\n{listing(stopping)}", file=sys.stderr)
    return 1 if stopping else 0


def _as_text(report: dict[str, Any]) -> str:
    lines = [
        report["source"],
        *report["reading"],
        "",
        f"{'':6}{'videos':>10}{'clips':>10}{'captions':>10}",
    ]
    for split, counts in report["splits"].items():
        lines.append(f"{split:6}" + "".join(f"{count:10,}" for count in counts.values()))
    lengths = "{shortest} to {longest} words, median {median:g}".format(**report["caption_words"])
    lines += ["", f"Captions: {lengths}; {report['training_words']:,} different words in training."]
    if report["classes"]:
        lines.append(f"Boxes: {report['boxes']:,}, in {report['classes']:,} classes.")
    if videos := report["videos"]:
        faults = (f"{len(videos[kind]):,} {kind}" for kind in ("missing", "broken", "unused"))
        lines.append(f"Videos: {videos['intact']:,} intact, {', '.join(faults)}.")
    else:
        lines.append("Videos: not checked, and their frames not counted below. Add --videos DIR.")
    sizes = report["disk"]["bytes"]
    parts = ", ".join(f"{name} {_size(size)}" for name, size in sizes.items())
    lines.append(
        f"Disk: about {_size(sum(sizes.values()))} with {report['disk']['settings']} ({parts}); "
        f"{_size(shutil.disk_usage('.').free)} is free here."
    )
    lists = {"Unused videos": videos and videos["unused"], "Notes": report["notes"]}
    for title, items in lists.items():
        if items:
            lines += ["", f"{title}:", listing(items)]
    lines += [f"\nWarning: {warning}" for warning in report["warnings"]]
    return "\n".join(lines)


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
