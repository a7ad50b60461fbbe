"""Prints captions as they come, so that all pieces together are one document."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning.writers.formats import PAGE, View, as_csv, as_jsonl
from vidgraph.captioning.writers.review import Reviewed, page_parts
from vidgraph.captioning.writers.stills import stills_of
from vidgraph.predictions import Prediction
from vidgraph.video.worker import DecoderProcess


class Printer(AbstractContextManager["Printer"]):
    """The review page is printed at the end. Its names count from `root`.

    `splits` are those of the videos, if the captions are from a user's table.
    """

    def __init__(
        self, view: View, decoder: DecoderProcess, root: Path, splits: dict[Path, str] | None = None
    ) -> None:
        self._view, self._decoder, self._root, self._splits = view, decoder, root, splits
        self._reviewed: list[Reviewed] = []
        self._printed = 0

    def add(self, video: Path, segments: Sequence[Prediction]) -> None:
        if self._view.format == PAGE:
            stills = self._decoder.call(stills_of, video, segments)
            name, content = Path(os.path.relpath(video, self._root)).as_posix(), content_hash(video)
            extra = {} if self._splits is None else {"typed": True, "split": self._splits[video]}
            extras = [extra] * len(segments)
            self._reviewed.append(Reviewed(video, name, content, segments, stills, extras))
        elif self._view.format == "json":
            for line in as_jsonl(segments).split("\n")[:-1]:
                _print(f"{',' if self._printed else '['}\n {line}")
                self._printed += 1
        elif segments:
            header = as_csv([]) if self._view.format == "csv" and self._printed else ""
            _print(self._view.render(segments).removeprefix(header))
            self._printed += len(segments)

    def __exit__(self, *_: object) -> None:
        if self._view.format == PAGE:
            _print("".join(page_parts(self._reviewed, Path.cwd(), {})))
        elif not self._printed:
            _print(self._view.render([]))
        elif self._view.format == "json":
            _print("\n]\n")


def _print(text: str) -> None:
    """Write UTF-8 whatever the locale, as JSON and WebVTT require."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A notebook's takes any text as it is.
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    print(text, end="", flush=True)
