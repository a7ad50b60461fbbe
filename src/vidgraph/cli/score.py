"""Score anyone's predictions against references."""

import argparse
import json
import logging
from pathlib import Path

from vidgraph.corpus.types import SPLITS

PROTOCOLS = ("corpus", "activitynet", "grounding")

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "predictions",
        type=Path,
        metavar="PREDICTIONS",
        help="COCO results, a map from id to caption, a table, or an official submission",
    )
    add(
        "references",
        type=Path,
        nargs="+",
        metavar="REFERENCES",
        help="a data set's annotation files or their folder, or a table of captions",
    )
    add("--protocol", choices=PROTOCOLS, help="default: corpus, or an official submission's own")
    add("--split", choices=SPLITS, help="score only this one (default: those with any prediction)")
    add(
        "--spice",
        metavar="fetch|DIR",
        help="run SPICE too, with CoreNLP 3.6.0's jars downloaded (385 MB) or taken from DIR",
    )
    add("--json", action="store_true", help="print a map from metric to percent")


def needs(arguments: argparse.Namespace) -> list[str]:
    return ["pycocoevalcap", "simplemma"]


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.metrics.measure import Unavailable
    from vidgraph.metrics.score_files import score_files

    files = arguments.predictions, arguments.references
    outcomes = score_files(*files, arguments.protocol, arguments.split, arguments.spice)
    values: dict[str, float | None] = {}
    without: dict[str, list[str]] = {}
    for metric, outcome in outcomes.items():
        if isinstance(outcome, Unavailable):
            values[metric] = None
            without.setdefault(outcome.reason, []).append(metric)
        else:
            values[metric] = round(outcome.percent, 4)
    for reason, metrics in without.items():
        log.info("No %s: %s.", ", ".join(metrics), reason)
    if arguments.json:
        print(json.dumps(values, indent=1))
        return 0
    width = max(map(len, values))
    for metric, value in values.items():
        print(f"{metric:<{width}}  {'unavailable' if value is None else f'{value:6.2f}'}")
    return 0
