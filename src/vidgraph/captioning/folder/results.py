"""The results for one video's content, by key, in a file that only grows."""

import json
from collections import UserDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from vidgraph.errors import disk_full_explained
from vidgraph.io.files import Format
from vidgraph.predictions import Prediction

RESULTS_FORMAT = Format("caption-results", 1)
_SEGMENTS = TypeAdapter(list[Prediction])


class ResultLog(UserDict[str, list[Prediction]]):
    """A cache that appends a JSON line for each result, so a step's cost doesn't grow.

    A line that a kill or a full disk cut short is skipped, and its step is computed again.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._known = 0  # How many of the file's bytes are in `data`.
        # Once this says that the video has other content, the log is spoilt, and stores no more.
        self.is_stale: Callable[[], bool] = lambda: False
        self.spoilt = False
        self.refresh()

    def refresh(self) -> None:
        """Read the lines that other jobs have added."""
        with suppress(FileNotFoundError), self.path.open("rb") as stream:
            stream.seek(self._known)
            for line in stream:
                with suppress(ValueError):  # The last line may be half written.
                    RESULTS_FORMAT.check(self.path, record := json.loads(line))
                    self.data[record["key"]] = _SEGMENTS.validate_python(record["segments"])
                    self._known = stream.tell()

    def forget_unscanned(self) -> None:
        """Treat results from before the scan as missing. They stay until new ones replace them."""
        self.data = {key: own for key, own in self.data.items() if all(s.camera for s in own)}

    def __setitem__(self, key: str, segments: list[Prediction]) -> None:
        self.spoilt = self.spoilt or self.is_stale()
        if self.data.get(key) != segments and not self.spoilt:
            stored = _SEGMENTS.dump_python(segments, exclude_defaults=True)
            line = json.dumps(RESULTS_FORMAT.header | {"key": key, "segments": stored})
            with disk_full_explained(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("a") as stream:
                    stream.write(f"\n{line}")  # The line before may have been cut short.
                    if stream.tell() == self._known + 1 + len(line):  # No other job has written.
                        self._known = stream.tell()
        self.data[key] = segments


def read_result(log: Path, key: str) -> list[Prediction]:
    """Return one result of a log, or no segments, and parse no line of another."""
    with suppress(FileNotFoundError):
        wanted = f'"key": {json.dumps(key)}'.encode()
        for line in reversed(log.read_bytes().split(b"\n")):
            if wanted in line:
                with suppress(ValueError):
                    RESULTS_FORMAT.check(log, record := json.loads(line))
                    return _SEGMENTS.validate_python(record["segments"])
    return []


def may_hold(log: Path, key: str) -> bool:
    """Return False if the log lacks the key, without parsing it."""
    return log.exists() and key.encode() in log.read_bytes()
