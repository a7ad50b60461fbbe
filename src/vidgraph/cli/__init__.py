"""The vidgraph command."""

import argparse

DEVICES = ("auto", "cpu", "cuda")


def add_timeout(parser: argparse.ArgumentParser) -> None:
    meaning = "give up on a video when decoding makes no progress for this long (default: 60)"
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help=meaning)


def add_device(parser: argparse.ArgumentParser) -> None:
    meaning = "where to run; the default, auto, uses a GPU if there is one"
    parser.add_argument("--device", choices=DEVICES, default="auto", help=meaning)


def add_columns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        metavar="ROLE=NAME,...",
        help="which column has which role, as in video=videoid,caption=name; an empty NAME means "
        "that there is no such column",
    )
