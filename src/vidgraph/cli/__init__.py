"""The vidgraph command."""

import argparse


def add_timeout(parser: argparse.ArgumentParser) -> None:
    meaning = "give up on a video when decoding makes no progress for this long (default: 60)"
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help=meaning)
