"""Hands a stage what its rule declares, as a file, and reruns a job whose params have changed."""

import os
import shlex
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from vidgraph.bundle import LAUNCHER
from vidgraph.cache.keys import non_defaults
from vidgraph.io.files import digest, write_text
from vidgraph.workflow.adapter import Files, Wildcards
from vidgraph.workflow.ending import plain_errors
from vidgraph.workflow.job import REQUEST_FORMAT, Job, JobFiles
from vidgraph.workflow.params import AtLeast
from vidgraph.workflow.run import Run

Params = dict[str, Any]
_TRIGGERS = Path(".snakemake/vidgraph")
_NAMING = {"dataset": "", "stage": "", "variant": "", "seed": "seed", "shard": "", "name": ""}


@dataclass
class _Planned:
    params: Params
    trigger: Path
    written: bool = False


class Requests:
    def __init__(self, run: Run, equivalent: Callable[[str, Params], Params] | None) -> None:
        """`equivalent` gives another form of a rule's params that a finished job may have had."""
        self._equivalent = equivalent
        self._run, self._snakemake, self._commands = run, run.snakemake, set[str]()
        self._planned: dict[str, _Planned] = {}  # By the job's name.
        self._light_commands, self._light_rules = set[str](), list[str]()

    def command(self, stage: str, gpus: int = 0, processes: int = 1, light: bool = False) -> str:
        """Returns the command that runs a function of `stages`, given as `file:function`.

        The function takes the rule's wildcards, inputs, outputs and params by name.
        A `light` one runs in this Python, so it needs no environment.
        """
        # -I would hide what `pip install --user` put in this Python.
        python = f"{shlex.quote(sys.executable)} -P" if light else f"{self._run.python} -I"
        start = f"{python} {shlex.quote(str(LAUNCHER))} vidgraph.workflow.stages {stage}"
        start = start.replace("{", "{{").replace("}", "}}")
        counts = f"--gpus {gpus} --processes {processes} --threads {{threads}}"
        command = f"exec {start} {{params.request:q}} {counts} --log {{log:q}}"
        self._commands.add(command)
        if light:
            self._light_commands.add(command)
        return command

    def attach(self, rules: object) -> None:
        """Gives each rule that runs a stage the param `request`, and the input `trigger`."""
        self._light_rules = self._snakemake.find_rules(rules, self._light_commands)
        for rule in self._snakemake.find_rules(rules, self._commands):
            if self._snakemake.leads:
                self._snakemake.add_request(
                    rule, lambda *job: self._plan(*job).trigger, self._write
                )
            else:  # The leader has planned this job, and its request says all.
                self._snakemake.leave_only_request(rule, lambda *job: self._files(*job).request)

    def _files(self, rule: str, wildcards: Wildcards) -> JobFiles:
        return JobFiles.of(self._run.results, _job_name(rule, wildcards))

    def _plan(self, rule: str, wildcards: Wildcards) -> _Planned:
        if (name := _job_name(rule, wildcards)) not in self._planned:
            with plain_errors():
                options = _acceptable(self._snakemake.params(rule, wildcards))
                if self._equivalent:
                    options += [self._equivalent(rule, params) for params in options]
                current = any(map(self._files(rule, wildcards).finished_with, map(digest, options)))
                self._planned[name] = _Planned(options[0], self._trigger(name, current))
        return self._planned[name]

    def _trigger(self, job: str, current: bool) -> Path:
        """Returns an input that is new unless the job last finished with its current params.

        Snakemake's own records would do, but are lost when results are copied.
        """
        path = _TRIGGERS / digest(str(self._run.results)) / f"{job}.trigger"
        if not (current and path.exists() and path.stat().st_mtime == 1):
            write_text(path, uuid.uuid4().hex)  # Snakemake overlooks a file that is as it was.
            if current:
                os.utime(path, (1, 1))
        return path

    def _write(self, rule: str, wildcards: Wildcards, inputs: Files, outputs: Files) -> Path:
        planned, files = self._plan(rule, wildcards), self._files(rule, wildcards)
        if planned.written or self._snakemake.dry:
            return files.request
        planned.written, params = True, digest(planned.params)
        with plain_errors():
            if self._snakemake.touches:
                files.finish(params)
                return files.request
            if rule not in self._light_rules:
                self._run.prepare_environment()
            self._run.start()
            arguments = wildcards | non_defaults(planned.params)  # A copy, to add to.
            for name, paths in (inputs | outputs).items():
                _put(arguments, name, paths)
            repeat = self._snakemake.is_forced(rule, map(str, outputs.values()))
            name, scheduled = _job_name(rule, wildcards), self._snakemake.scheduled
            job = Job(name, arguments, params, self._run.machine, repeat, scheduled)
            REQUEST_FORMAT.write(files.request, non_defaults(job))
        return files.request


def _acceptable(params: Params) -> list[Params]:
    """Returns the params to run with, and then those whose outputs would serve as well."""
    values = ((v.value, *v.better) if isinstance(v, AtLeast) else (v,) for v in params.values())
    return [non_defaults(dict(zip(params, one, strict=True))) for one in product(*values)]


def _job_name(rule: str, wildcards: Wildcards) -> str:
    parts = (f"{word}{wildcards[key]}" for key, word in _NAMING.items() if key in wildcards)
    return "/".join([rule, *parts])


def _put(arguments: Params, name: str, paths: str | list[str]) -> None:
    """Puts a name such as `stores/regions` into a mapping. No file at all is no argument."""
    *outer, last = name.split("/")
    for key in outer:
        arguments = arguments.setdefault(key, {})
    if paths:
        arguments[last] = paths
