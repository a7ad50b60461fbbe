"""The options for boxes and the check, which `caption` and `ground` share."""

import argparse

from vidgraph.captioning.boxes import BoxOptions


def add_box_options(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, BoxOptions()
    add(
        "--detector",
        metavar="MODEL",
        help=f"OWL-ViT, OWLv2 or Grounding DINO, for boxes (default: {usual.detector}, 600 MB)",
    )
    add(
        "--box-frames",
        type=int,
        metavar="N",
        help=f"frames per clip in which to look for boxes (default: {usual.frames})",
    )
    add(
        "--min-score",
        type=float,
        metavar="S",
        help="the detector score that a phrase needs to get a box, from 0 to 1 (default: 0.015 for "
        "OWL-ViT, 0.1 for OWLv2, 0.25 for Grounding DINO)",
    )
    add(
        "--check",
        action="store_true",
        help="score each caption against its frames, and flag doubtful ones (a download of 1.5 GB)",
    )


def box_options(arguments: argparse.Namespace) -> BoxOptions:
    given = {
        "detector": arguments.detector,
        "frames": arguments.box_frames,
        "min_score": arguments.min_score,
    }
    return BoxOptions(**{name: value for name, value in given.items() if value is not None})
