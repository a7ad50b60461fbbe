"""One Snakemake run: its plan, its lock, and the command that its jobs share."""

import json
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidgraph.bundle import LAUNCHER
from vidgraph.environment import (
    ensure_environment,
    environment_file,
    own_environment,
    shared_environment,
    uses_cuda,
)
from vidgraph.errors import VidgraphError
from vidgraph.files import remove
from vidgraph.gpus import visible_gpus
from vidgraph.locks import Busy, hold
from vidgraph.planning.plan import Plan
from vidgraph.settings.fields import plain
from vidgraph.settings.load import load_project
from vidgraph.stamps import STAMPS

STATE = Path(".snakemake")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Snakemake would wrap the message in a traceback."""
    try:
        yield
    except VidgraphError as error:
        sys.exit(str(error))


class Run:
    def __init__(self, workflow: Any, ancient: Callable[[str], Any]) -> None:
        self.started = time.time()
        with plain_errors():
            given = workflow.config_settings
            self.plan = Plan(load_project(given.configfiles, given.config), ancient)
            self.machine = machine = self.plan.machine
            own = own_environment(machine.environment)
            if workflow.is_main_process:
                self.plan.check()
                self._lock = None if _only_looks(workflow) else _take_over()
        methods = {method.name for method in workflow.deployment_settings.deployment_method}
        self.conda = (
            str(environment_file(machine.device)) if "CONDA" in methods and not own else None
        )
        prefix = own or shared_environment(machine.device)
        self._python = "python" if self.conda else shlex.quote(str(prefix / "bin" / "python"))
        self.gpu = int(uses_cuda(machine.device))
        if self.gpu and workflow.local_exec and "gpu" not in workflow.global_resources:
            workflow.register_resource("gpu", max(len(visible_gpus()), machine.training_processes))

    def command(self, gpus: int = 0, processes: int = 1) -> str:
        machine = shlex.quote(json.dumps(plain(self.machine)))
        fixed = (
            f"{self._python} -I {shlex.quote(str(LAUNCHER))} vidgraph.stages --machine {machine}"
        )
        fixed = fixed.replace("{", "{{").replace("}", "}}")
        counts = f"--gpus {gpus} --processes {processes}"
        return f"exec {fixed} {counts} --threads {{threads}} --log {{log:q}} {{params.request:q}}"

    def start(self) -> None:
        if not self.conda:
            with plain_errors():
                ensure_environment(self.machine.device, self.machine.environment)

    def repeat_errors(self) -> None:
        """So that the last thing on the screen is the cause, not Snakemake's account of it."""
        recent = [path for path in STAMPS.rglob("*.error") if path.stat().st_mtime > self.started]
        jobs_of: dict[str, list[str]] = {}
        for path in sorted(recent):
            job = str(path.relative_to(STAMPS).with_suffix(""))
            jobs_of.setdefault(path.read_text(encoding="utf-8"), []).append(job)
        for message, jobs in jobs_of.items():
            print(f"\nFailed: {', '.join(jobs)}\n{message}", file=sys.stderr)


def _only_looks(workflow: Any) -> bool:
    return workflow.execution_settings is None or workflow.dryrun


def _take_over() -> Any:
    """Clears what a dead run left. A live run holds our lock, so its own is never touched."""
    try:
        lock = hold(STATE / "vidgraph.lock", wait=False)
    except Busy:
        raise VidgraphError(
            f"Another run is at work in {Path.cwd()}. Wait for it to end, or stop it."
        ) from None
    if lock is not None:
        for stale in (STATE / "locks").glob("*"):
            remove(stale)
    return lock
