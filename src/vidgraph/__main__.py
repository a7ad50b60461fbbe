"""Starts the `vidgraph` command as a process of its own."""

import sys

from vidgraph.cli.main import main
from vidgraph.system.garbage import tune_garbage_collector


def start() -> int:
    tune_garbage_collector()
    return main()


if __name__ == "__main__":
    sys.exit(start())
