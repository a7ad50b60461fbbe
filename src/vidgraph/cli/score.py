"""Score any system's predictions against reference captions."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from vidgraph.cli import add_columns
from vidgraph.corpus.types import SPLITS

PROTOCOLS = ("corpus", "activitynet", "grounding")
_FIELDS = ("value", "difference", "low", "high", "p")
_COMPARED = "  against {value:6.2f}: {difference:+7.2f} [{low:+.2f}, {high:+.2f}]"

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
    add(
        "--protocol",
        choices=PROTOCOLS,
        help="default: corpus, or the one that an official submission is for",
    )
    add(
        "--split",
        choices=SPLITS,
        help="score only this split (default: all that have any prediction)",
    )
    add(
        "--spice",
        metavar="fetch|DIR",
        help="run SPICE too, with CoreNLP 3.6.0's jars downloaded (385 MB) or taken from DIR",
    )
    add(
        "--against",
        type=Path,
        metavar="PREDICTIONS",
        help="a second system's predictions for the same clips; adds each difference and its "
        "paired interval",
    )
    add_columns(parser)
    add("--json", action="store_true", help="print a map from metric to percent")


def needs(arguments: argparse.Namespace) -> list[str]:
    return ["pycocoevalcap", "simplemma", *(["scipy"] if arguments.against else [])]


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.metrics.measure import Unavailable
    from vidgraph.metrics.score_files import score_files

    systems = [arguments.predictions, *filter(None, [arguments.against])]
    options = (arguments.protocol, arguments.split, arguments.spice, arguments.columns)
    outcomes, *theirs = score_files(systems, arguments.references, *options)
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
    compared = _compared(outcomes, *theirs) if theirs else {}
    if arguments.json:
        print(json.dumps(values | ({"against": compared} if theirs else {}), indent=1))
        return 0
    width = max(map(len, values))
    for metric, value in values.items():
        line = f"{metric:<{width}}  {'unavailable' if value is None else f'{value:6.2f}'}"
        print(line + (_COMPARED.format(**compared[metric]) if metric in compared else ""))
    return 0


def _compared(ours: Any, theirs: Any) -> dict[str, dict[str, float]]:
    from vidgraph.metrics.intervals import interval, resample
    from vidgraph.metrics.measure import Measure
    from vidgraph.settings.config import ScoreSettings

    compared = {}
    for metric, pair in ((metric, (ours[metric], theirs[metric])) for metric in ours):
        if all(isinstance(one, Measure) and len(one.statistics) > 1 for one in pair):
            first, second = (resample(one, ScoreSettings().resamples) for one in pair)
            numbers = (round(n, 4) for n in (second.percent, *interval([first], [second])))
            compared[metric] = dict(zip(_FIELDS, numbers, strict=True))
    if compared:
        log.info("Each 95% interval covers the variation between videos, but not between seeds.")
    else:
        log.warning("There is no interval: that needs two videos, and a score that both have.")
    return compared
