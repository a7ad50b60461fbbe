"""What each finished job was asked, kept with the results.

Snakemake's own records lie in .snakemake/, which is lost when results are copied or cleaned.
"""

from dataclasses import dataclass
from pathlib import Path

from vidgraph.files import write_text
from vidgraph.layout import RESULTS

STAMPS = RESULTS / ".stamps"


@dataclass(frozen=True)
class Stamp:
    job: str  # Such as train/shapes/d-lsg/seed0.

    def file(self, kind: str) -> Path:
        return STAMPS / f"{self.job}.{kind}"

    def record(self, request: str) -> None:
        write_text(self.file("done"), request)

    def changed(self, request: str) -> list[str]:
        """A new file to depend on, if the job last finished with other settings or code."""
        try:
            if self.file("done").read_text() == request:
                return []
        except FileNotFoundError:
            return []
        self.file("changed").touch()
        return [str(self.file("changed"))]
