"""Runs pycocoevalcap's jars.

Its own wrappers write inside the package, ignore Java's exit code and can wait on a pipe for
good. Here Java reads one temporary file and writes another, under a time limit.
"""

import importlib.resources
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from vidgraph.errors import VidgraphError

START_SECONDS = 600.0
SECONDS_A_LINE = 0.5  # Some fifty times what METEOR needs for twenty references.
# For runs of a few seconds, in which the optimising compiler costs more than it saves.
SHORT_RUN = "-XX:TieredStopAtLevel=1"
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


@dataclass(frozen=True)
class JavaJob:
    """A running Java program."""

    task: str
    process: "subprocess.Popen[bytes]"
    lines_sent: int
    stdout: IO[str]
    stderr: IO[str]

    def wait(self, seconds: float) -> None:
        try:
            code = self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise _failure(self.task, f"had not finished after {seconds:.0f} s") from None
        if code:
            how = f"was killed by signal {-code}" if code < 0 else f"failed with exit code {code}"
            self.stderr.seek(0)
            output = [line.strip() for line in self.stderr if line.strip() and line[0] != "\t"]
            raise _failure(self.task, how, output[-3:])

    def answers(self) -> Iterator[str]:
        """Waits for a program that writes one line for each line that it reads."""
        self.wait(START_SECONDS + self.lines_sent * SECONDS_A_LINE)
        self.stdout.seek(0)
        # One line more or less would move every later answer to the wrong clip.
        if (received := sum(1 for _ in self.stdout)) != self.lines_sent:
            raise _failure(self.task, f"gave {received} lines for {self.lines_sent}")
        self.stdout.seek(0)
        return (line.rstrip("\r\n") for line in self.stdout)


@contextmanager
def running_java(
    task: str, arguments: Sequence[str | Path], lines: Iterable[str] = ()
) -> Iterator[JavaJob]:
    """Starts Java with `lines` as its input. It never outlives the block."""
    with _scratch() as stdin, _scratch() as stdout, _scratch() as stderr:
        sent = 0
        for line in lines:
            stdin.write(line + "\n")
            sent += 1
        stdin.seek(0)
        command = [find_java(), *_OPTIONS, *map(str, arguments)]
        try:
            process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr)
        except OSError as error:
            raise _failure(task, f"won't start ({error.strerror})") from error
        try:
            yield JavaJob(task, process, sent, stdout, stderr)
        finally:
            process.kill()
            process.wait()


def _scratch() -> IO[str]:
    return tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", errors="replace")


def _failure(task: str, how: str, output: Sequence[str] = ()) -> VidgraphError:
    cure = (
        "Check that `java -version` works, and that there is room in memory and in "
        f"{tempfile.gettempdir()}. Then run the same command again."
    )
    return VidgraphError("\n".join([f"{task}: {find_java()} {how}.", *output, cure]))
