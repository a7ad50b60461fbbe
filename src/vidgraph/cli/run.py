"""Train, fine-tune and score models: run the workflow on this folder's config.yaml.

Every argument goes to Snakemake: a target (features, train, tables, a file), -n for a dry run,
--cores 4, --config seeds=1 sampling.frames=8, --forcerun fit, or --workflow-profile slurm.
"""

import argparse
import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

from vidgraph.bundle import BUNDLE, COMMAND, CONFIG_FILES, PLAIN
from vidgraph.errors import VidgraphError
from vidgraph.io.files import cache_folder

EXPLAINING = ("--dry-run", "--dryrun", "--verbose", "-p", "--printshellcmds", "--")
# A cluster's account of a failed job is among the rules' messages.
CLUSTER = ("--workflow-profile", "--profile", "--executor", "-e")
ROOM_TO_START = 1 << 16  # Bytes, for Snakemake's log and locks.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("snakemake", nargs="*", help="targets and options for Snakemake")


def main(arguments: argparse.Namespace) -> int:
    words, files = _for_snakemake(arguments.snakemake)
    os.environ[CONFIG_FILES] = json.dumps(files)
    os.environ[COMMAND] = shlex.join(["vidgraph", "run", *arguments.snakemake])
    if not any(
        word in EXPLAINING or word.startswith(("-n", "-q", "--quiet", *CLUSTER)) for word in words
    ):
        words += ["--quiet", "rules"]  # Lists of each job's files would drown its progress.
        os.environ[PLAIN] = "1"
    if not {"-d", "--directory"} & set(words):
        _check_room(Path(".snakemake"))
    _spare_a_read_only_home()
    snakemake = [sys.executable, "-m", "vidgraph.workflow.start"]
    os.execv(sys.executable, [*snakemake, "--snakefile", str(BUNDLE / "Snakefile"), *words])


def _for_snakemake(given: list[str]) -> tuple[list[str], list[str]]:
    """Its arguments, and the config files. It would read those itself before the workflow can,
    less kindly, and meet a fault with a traceback."""
    option, words, files = "", [], []
    for whole in given:
        joined = re.fullmatch(r"(--config|--configfiles?|--workflow-profile)=(.*)", whole, re.S)
        for word in joined.groups() if joined else [whole]:
            option = word if word.startswith("-") else option
            if option in ("--configfile", "--configfiles"):
                files += [str(Path(word).absolute())] if word != option else []
            elif word == option:
                # The workflow sees to its environment itself, with or without conda.
                words += [word] if word != "--use-conda" else []
            elif option in ("--config", "-C"):
                words.append(_override(word))
            elif option == "--workflow-profile" and not Path(word).exists():
                shipped = BUNDLE / "profiles" / word.removeprefix("profiles/")
                words.append(str(shipped) if shipped.is_dir() else word)
            else:
                words.append(word)
    return words, files


def _override(entry: str) -> str:
    """Snakemake takes no dotted key, so all but the first part become YAML in the value."""
    found = re.fullmatch(r"([A-Za-z_][\w-]*\w)(?:\.([^=]+))?=(.*)", entry, re.S)
    if not found:
        raise VidgraphError(
            f"--config: {entry!r} is not KEY=VALUE, as in `sampling.frames=8`. "
            "Put targets before --config."
        )
    first, rest, value = found.groups()
    keys = enumerate(rest.split(".") if rest else (), start=1)
    nested = "".join(
        f"\n{' ' * depth}{json.dumps(key, ensure_ascii=False)}:" for depth, key in keys
    )
    return f"{first}={nested} {value} " if rest else entry  # It would strip a quote at the end.


def _check_room(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        for _ in range(2):  # A write that only begins to fit is no error.
            probe.write(bytes(ROOM_TO_START))
        os.fsync(probe.fileno())


def _spare_a_read_only_home() -> None:
    """Snakemake needs a cache of its own. Ours and the hub's stay where they are."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        _check_room(cache / "snakemake")
    except OSError:
        os.environ["VIDGRAPH_CACHE"] = str(cache_folder())
        os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = str(Path(".snakemake/cache").absolute())
