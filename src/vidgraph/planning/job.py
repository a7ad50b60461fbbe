"""One job, as the rules see it: the files that it needs, and the request that it runs."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vidgraph.bundle import PACKAGE
from vidgraph.planning.code_digest import code_digest
from vidgraph.settings.fields import plain


def stage_code(stage: str, *more: Path) -> str:
    return code_digest(PACKAGE / "stages" / f"{stage}.py", *more)


@dataclass(frozen=True)
class Job:
    stage: str  # A module of vidgraph.stages.
    arguments: dict[str, Any]  # Of its `run`. The job reruns when they change.
    inputs: list[Path] = field(default_factory=list)
    depends: Any = None  # Whatever else should rerun it.
    more_code: tuple[Path, ...] = ()
    forced: bool = False

    def request(self, name: str) -> str:
        request = {"stage": self.stage, "name": name, "arguments": plain(self.arguments)}
        code = stage_code(self.stage, *self.more_code)
        return json.dumps(request | {"depends": self.depends, "code": code})
