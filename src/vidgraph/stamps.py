"""What each finished job was asked, kept with the results.

Snakemake's own records lie in .snakemake/, which is lost when results are copied or cleaned.
"""

import uuid
from dataclasses import dataclass
from pathlib import Path

from vidgraph.io.files import write_text
from vidgraph.layout import RESULTS

STAMPS = RESULTS / ".stamps"


@dataclass(frozen=True)
class Stamp:
    job: str  # Such as train/shapes/d-lsg/seed0.

    def file(self, kind: str) -> Path:
        return STAMPS / f"{self.job}.{kind}"

    def record(self, request: str) -> None:
        write_text(self.file("done"), request)

    def differs(self, request: str) -> bool:
        """Whether the job last finished with other settings or code."""
        try:
            return self.file("done").read_text() != request
        except FileNotFoundError:
            return False

    def new_marker(self) -> str:
        """An input that reruns the job. Snakemake overlooks a newer file with the same content."""
        write_text(self.file("changed"), uuid.uuid4().hex)
        return str(self.file("changed"))
