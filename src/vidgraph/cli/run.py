"""Run the workflow on this folder's config.yaml.

Every argument goes to Snakemake: a target (features, train, tables, a file), -n for a dry run,
--cores 4, --config seeds=1, or --workflow-profile slurm.
"""

import argparse
import os
import sys
from pathlib import Path

from vidgraph.bundle import BUNDLE

NEEDS: tuple[str, ...] = ()
EXPLAINING = ("--dry-run", "--dryrun", "--verbose", "-p", "--printshellcmds", "--")
# A cluster's account of a failed job is among the rules' messages.
CLUSTER = ("--workflow-profile", "--profile", "--executor", "-e")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("snakemake", nargs="*", help="Targets and options for Snakemake.")


def main(arguments: argparse.Namespace) -> int:
    # The workflow sees to its environment itself, with or without conda.
    words = [word for word in arguments.snakemake if word != "--use-conda"]
    for place, word in enumerate(words[:-1]):
        shipped = BUNDLE / "profiles" / words[place + 1].removeprefix("profiles/")
        if (
            word == "--workflow-profile"
            and not Path(words[place + 1]).exists()
            and shipped.is_dir()
        ):
            words[place + 1] = str(shipped)
    if not any(
        word in EXPLAINING or word.startswith(("-n", "-q", "--quiet", *CLUSTER)) for word in words
    ):
        words += ["--quiet", "rules"]  # Lists of each job's files would drown its progress.
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(BUNDLE / "Snakefile"), *words]
    os.execv(sys.executable, command)
