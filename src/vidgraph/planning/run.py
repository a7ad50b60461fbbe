"""One Snakemake run: its plan, its lock, and the command that its jobs share."""

import json
import os
import shlex
import sys
import time
from pathlib import Path
from typing import IO, Any

from vidgraph.bundle import LAUNCHER
from vidgraph.errors import VidgraphError
from vidgraph.io.files import remove
from vidgraph.io.locks import Busy, hold, share
from vidgraph.planning.plan import Plan, plain_errors
from vidgraph.project.load import load_project
from vidgraph.runtime.environment import (
    ensure_environment,
    environment_file,
    own_environment,
    shared_environment,
    uses_cuda,
)
from vidgraph.runtime.gpus import visible_gpus
from vidgraph.settings.fields import plain
from vidgraph.stamps import STAMPS

STATE = Path(".snakemake")
# A cluster's jobs inherit the main process's choice, whatever GPUs their own node has.
DEVICE = "VIDGRAPH_RUN_DEVICE"


class Run:
    def __init__(self, workflow: Any) -> None:
        self.started, leads = time.time(), workflow.is_main_process
        with plain_errors():
            given = workflow.config_settings
            self.plan = Plan(load_project(given.configfiles, given.config), decides=leads)
            self.machine = machine = self.plan.machine
            own = own_environment(machine.environment)
            if leads:
                self.plan.check()
        if leads and not workflow.output_settings.dryrun:
            self._lock = _take_over()
        if leads or DEVICE not in os.environ:
            os.environ[DEVICE] = "cuda" if uses_cuda(machine.device) else "cpu"
        device = os.environ[DEVICE]
        methods = {method.name for method in workflow.deployment_settings.deployment_method}
        self.conda = str(environment_file(device)) if "CONDA" in methods and not own else None
        prefix = own or shared_environment(device)
        self._python = "python" if self.conda else shlex.quote(str(prefix / "bin" / "python"))
        self.gpu = int(device == "cuda")
        if self.gpu and visible_gpus() and "gpu" not in workflow.global_resources:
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
            try:
                ensure_environment(self.machine.device, self.machine.environment)
            except VidgraphError as error:
                sys.exit(str(error))  # Not at once: Snakemake has a lock to release.

    def repeat_errors(self) -> None:
        """So that the last thing on the screen is the cause, not Snakemake's account of it."""
        recent = [path for path in STAMPS.rglob("*.error") if path.stat().st_mtime > self.started]
        jobs_of: dict[str, list[str]] = {}
        for path in sorted(recent):
            job = str(path.relative_to(STAMPS).with_suffix(""))
            jobs_of.setdefault(path.read_text(encoding="utf-8"), []).append(job)
        for message, jobs in jobs_of.items():
            print(f"\nFailed: {', '.join(jobs)}\n{message}", file=sys.stderr)


def _take_over() -> IO[str] | None:
    """Clears what a dead run left. Every live run shares our lock, so its own is never touched."""
    path = STATE / "vidgraph.lock"
    try:
        if (lock := hold(path, wait=False)) is None:
            return None
        for stale in (STATE / "locks").glob("*"):
            remove(stale)
    except Busy:
        print(f"Another run is at work in {Path.cwd()}. Don't unlock it.", file=sys.stderr)
        lock = path.open("a+")
    share(lock)
    return lock
