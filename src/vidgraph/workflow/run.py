"""One Snakemake run: its settings, its plans and its environment."""

import atexit
import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from vidgraph.bundle import BUNDLE, COMMAND, CONFIG_FILES, PLAIN
from vidgraph.cache.file_hashes import HASHES_FILE, FileHashes
from vidgraph.cache.uses import NEEDS_FILE, record_needs
from vidgraph.errors import VidgraphError
from vidgraph.io.files import remove
from vidgraph.project.load import Project, load_project, project_from
from vidgraph.project.overrides import with_recorded_overrides
from vidgraph.system.environment import (
    ensure_environment,
    environment_file,
    install_environment,
    own_environment,
    shared_environment,
    uses_cuda,
)
from vidgraph.system.gpus import visible_gpus
from vidgraph.workflow.adapter import Snakemake
from vidgraph.workflow.dataset import DatasetPlan
from vidgraph.workflow.edits import report_edits
from vidgraph.workflow.ending import plain_errors, show_failures, show_forecast, show_verdict
from vidgraph.workflow.job import JOBS_FOLDER, RUN_FILE, RUN_FORMAT
from vidgraph.workflow.plan.captions import CaptionPlan
from vidgraph.workflow.progress import Progress
from vidgraph.workflow.reading import announce_reading
from vidgraph.workflow.run_lock import join_or_take_over, use_results

Migrate = Callable[[DatasetPlan, bool], DatasetPlan]  # The flag is set in a dry run.
CLUSTER_TRAININGS = 8  # At once, since each reads all its features in every epoch.


class Run:
    """Only the leading process plans. On a cluster each job starts a Snakemake of its own, which
    takes the leader's settings: the config and the data may have changed meanwhile."""

    def __init__(self, snakemake: Snakemake, config: dict[str, Any], migrate: Migrate) -> None:
        self.snakemake, self.results = snakemake, snakemake.results
        self.jobs = self.results / JOBS_FOLDER
        self.run_file = self.jobs / RUN_FILE
        self._began, self._started, self._interrupted = time.time(), False, False
        self._has_environment = False
        with plain_errors():
            if snakemake.leads:
                self._project = _project(snakemake, config)
                self._device = "cuda" if uses_cuda(self._project.machine.device) else "cpu"
            else:
                told = RUN_FORMAT.read(self.run_file)
                self._project = project_from(told["config"], "the run")
                self._device = told["device"]
                _keep_slurm_conf()
            self.machine, self.gpu = self._project.machine, int(self._device == "cuda")
            self.captions = CaptionPlan(self._project.config, self.results)
            # A run of nothing but captions needs none of the labelled data.
            alone = snakemake.has_only_target("captions") and not self.captions.own_model
            hashes = FileHashes(self.jobs / HASHES_FILE)
            records = snakemake.leads and not snakemake.dry
            self.datasets: dict[str, DatasetPlan] = {}
            for name, dataset in () if alone else self._project.datasets.items():
                dataset = with_recorded_overrides(dataset, self.results)
                plan = DatasetPlan(dataset, self.results, hashes, records)
                self.datasets[name] = migrate(plan, snakemake.dry) if snakemake.leads else plan
            own = own_environment(self.machine.environment)
            python = (own or shared_environment(self._device)) / "bin" / "python"
            if snakemake.leads:
                self._lead(python)
        by_conda = snakemake.uses_conda and not own
        self.conda = str(environment_file(self._device)) if by_conda else None
        self.python = "python" if by_conda else shlex.quote(str(python))
        if snakemake.leads:
            gpus = max(len(visible_gpus()), self.machine.training_processes)
            here = {"gpu": gpus} if self.gpu and visible_gpus() else {}
            snakemake.limit_resources(here, on_cluster={"trainings": CLUSTER_TRAININGS})
            if self.conda:
                snakemake.install_with(Path(self.conda), self._install)

    def _install(self, prefix: Path) -> None:
        """Installs in place of `conda env create`, which would add the user's own channels."""
        with plain_errors():
            install_environment(self._device, prefix)

    def _lead(self, python: Path) -> None:
        snakemake, plans = self.snakemake, self.datasets.values()
        for plan in plans:
            _ = plan.shards, plan.release  # So that bad data stops the run before any job.
            announce_reading(plan)
        if not snakemake.dry:
            join_or_take_over()
            for plan in plans:
                use_results(plan.root)
        self._code_notes = [report_edits(plan) for plan in plans]
        if snakemake.dry:
            if os.environ.get(COMMAND) and plans:
                gpu_python = python if self.gpu else None
                atexit.register(show_forecast, snakemake, self.datasets, gpu_python, Path.cwd())
            return
        atexit.register(self._note_code)  # For a run that starts no job.
        atexit.register(self._note_needs, Path.cwd())
        atexit.register(show_verdict, snakemake, Path.cwd())  # After Snakemake's own last words.
        if os.environ.get(PLAIN):
            progress = Progress(snakemake)
            snakemake.replace_progress(progress.start, progress.finish)

    def _note_code(self) -> None:
        """Notes the code as seen, except in a query such as --dag, whose output may go unread."""
        with suppress(OSError, VidgraphError):
            while self._code_notes and self.snakemake.executes:
                self._code_notes.pop()()

    def _note_needs(self, folder: Path) -> None:
        """Tells `vidgraph clean` which outputs are up to date for this run's settings."""
        if self.snakemake.has_scheduled and not self.snakemake.touches:
            current = self.snakemake.finished_outputs()
            with suppress(OSError, VidgraphError), chdir(folder):  # Without it, clean spares all.
                for plan in self.datasets.values():
                    record_needs(plan.root, current, plan.costly_outputs())

    def prepare_environment(self) -> None:
        """Installs the environment before the first job that runs in it."""
        if not (self.conda or self._has_environment):
            ensure_environment(self.machine.device, self.machine.environment)
            self._has_environment = True

    def start(self) -> None:
        """Prepares for the first job. Snakemake would skip `onstart` in a module."""
        if self._started:
            return
        self._started = True
        self._note_code()
        told = {"config": self._project.values, "device": self._device}
        command = os.environ.get(COMMAND) or shlex.join(["snakemake", *sys.argv[1:]])
        RUN_FORMAT.write(self.run_file, told | {"command": command})
        for plan in self.datasets.values():
            remove(plan.root / NEEDS_FILE)  # Its jobs are about to change the outputs.
            for store in plan.root.glob("stores/**/[0-9][0-9][0-9].*"):
                if store.stem not in plan.shards:
                    remove(store)  # It would pass for current. Its entries are kept.
        with suppress(ValueError):  # Only the main thread may.
            signal.signal(signal.SIGINT, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        self._interrupted = True
        raise KeyboardInterrupt

    def repeat_errors(self) -> None:
        """Makes the cause of a failure the last thing on the screen."""
        if self._interrupted:
            print(
                "\nInterrupted. Finished work is kept; run the same command to resume.",
                file=sys.stderr,
            )
        else:
            show_failures(self.jobs, self._began)


def _project(snakemake: Snakemake, config: dict[str, Any]) -> Project:
    """Reads the files again, since Snakemake keeps no line numbers and takes `001` for a number."""
    if snakemake.has_module_config:
        return project_from(config, "the module's `config:`")
    files, overrides = snakemake.config_sources()
    files += map(Path, json.loads(os.environ.get(CONFIG_FILES, "[]")))
    return load_project(files, overrides)


def _keep_slurm_conf() -> None:
    if conf := os.environ.get("SLURM_CONF"):
        os.environ["VIDGRAPH_SLURM_CONF"] = conf
        os.environ["PATH"] = f"{BUNDLE}/profiles/slurm/bin{os.pathsep}{os.environ['PATH']}"
