"""Runs pycocoevalcap's jars.

Its own wrappers write inside the package, ignore Java's exit code and can wait on a pipe for
good. Here Java reads one temporary file and writes another, under a time limit.
"""

import importlib.resources
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from vidgraph.errors import VidgraphError

START_SECONDS = 600.0
SECONDS_A_LINE = 0.5  # Some fifty times what METEOR needs for twenty references.
_OPTIONS = (
    "-Dfile.encoding=UTF-8",
    # METEOR can't read its own numbers under a locale with decimal commas.
    "-Duser.language=en",
    "-Duser.country=US",
    "-XX:+UseSerialGC",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    # The JVM's own warnings would otherwise land among the results.
    "-XX:+DisplayVMOutputToStderr",
)


def find_java() -> str:
    """The environment's own Java if it has one, else the one on PATH."""
    java = shutil.which("java", path=Path(sys.executable).parent) or shutil.which("java")
    if java is None:
        raise VidgraphError(
            f"Caption scores need Java, and there is none beside {sys.executable} or on PATH.\n"
            "Install it, for example with `conda install -c conda-forge openjdk=11`."
        )
    return java


def bundled(name: str) -> Path:
    """A file that pycocoevalcap ships."""
    path = Path(str(importlib.resources.files("pycocoevalcap") / name))
    if not path.exists():
        raise VidgraphError(f"{path} is missing. Reinstall it: `pip install pycocoevalcap==1.2`.")
    return path


def run_java(
    task: str,
    arguments: Sequence[str | Path],
    seconds: float,
    source: IO[str] | None = None,
    sink: IO[str] | None = None,
) -> None:
    java = find_java()
    cure = "Check that `java -version` works and that memory is free, then run again."
    try:
        finished = subprocess.run(
            [java, *_OPTIONS, *map(os.fspath, arguments)],
            stdin=source or subprocess.DEVNULL,
            stdout=sink or subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise VidgraphError(
            f"{task}: {java} had not finished after {seconds:.0f} s, and was stopped.\n{cure}"
        ) from None
    except OSError as error:
        raise VidgraphError(f"{task}: {java} won't start ({error.strerror}).\n{cure}") from error
    if code := finished.returncode:
        how = f"was killed by signal {-code}" if code < 0 else f"failed with exit code {code}"
        said = finished.stderr.decode(errors="replace").splitlines()
        causes = [line for line in said if line.strip() and not line.startswith("\t")][-3:]
        raise VidgraphError("\n".join([f"{task}: {java} {how}.", *causes, cure]))


def through_java(task: str, arguments: Sequence[str | Path], lines: Iterable[str]) -> Iterator[str]:
    """The answers of a Java program that writes one line for each line that it reads."""
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as source,
        tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", errors="replace") as sink,
    ):
        sent = 0
        for line in lines:
            source.write(line + "\n")
            sent += 1
        source.seek(0)
        run_java(task, arguments, START_SECONDS + sent * SECONDS_A_LINE, source, sink)
        sink.seek(0)
        # One line more or less would move every later answer to the wrong clip.
        if (received := sum(1 for _ in sink)) != sent:
            raise VidgraphError(
                f"{task}: {find_java()} gave {received} lines for {sent}.\n"
                f"Check that `java -version` works and that {tempfile.gettempdir()} has room, "
                "then run again."
            )
        sink.seek(0)
        yield from (line.rstrip("\r\n") for line in sink)
