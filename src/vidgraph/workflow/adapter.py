"""Every use of Snakemake's internals, which a new release of it may change."""

import logging
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from snakemake.deployment import conda
from snakemake.io import local

Wildcards = dict[str, str]
Files = dict[str, str | list[str]]  # A job's inputs or outputs, by their names in its rule.
_EVENTS = {"job_started", "job_finished", "progress", "resources_info", "workflow_started"}
_FILLER = ("Select jobs", "Building DAG", "Using shell", "Rules claiming", "Complete log")


class DagJob:
    def __init__(self, dag: Any, job: Any) -> None:
        self._job = job
        self.number: int = dag.jobid(job)
        self.rule: str = job.rule.name
        self.wildcards: Wildcards = dict(job.wildcards.items())

    @property
    def threads(self) -> int:
        return self._job.threads

    @property
    def gpus(self) -> int:
        return self._job.resources.get("gpu") or 0

    @property
    def has_command(self) -> bool:
        return self._job.is_shell


class Snakemake:
    """One workflow, or one module of a user's workflow."""

    def __init__(self, workflow: Any) -> None:
        _poll_only_at_the_rate_limit()
        self._workflow = workflow
        self._rules: dict[str, Any] = {}  # By our name for it. A module may give it another.
        self._params: dict[str, list[str]] = {}  # The names that each rule itself declares.
        self.leads: bool = workflow.is_main_process
        self.dry: bool = workflow.output_settings.dryrun
        self.results = Path(workflow.modifier.modify_path("results", "output"))  # With a prefix.
        self.has_module_config: bool = workflow.modifier.skip_configfile
        self.changed_directory = bool(workflow.overwrite_workdir)  # --directory
        methods = workflow.deployment_settings.deployment_method
        self.uses_conda = any(method.name == "CONDA" for method in methods)

    def config_sources(self) -> tuple[list[Path], dict[str, Any]]:
        """Returns the config files, each overriding the one before, and the values of --config."""
        given = [Path(file) for file in self._workflow.config_settings.configfiles]
        declared = [Path(file) for file in self._workflow.configfiles if Path(file) not in given]
        return [*declared, *given], self._workflow.config_settings.config

    @property
    def executes(self) -> bool:
        """Returns whether this is a run or a dry run, and not a query such as --dag."""
        return self._workflow.dag is not None and bool(self._workflow.execution_settings)

    @property
    def has_scheduled(self) -> bool:
        """Returns whether it got as far as knowing which jobs must run."""
        return self._workflow.scheduler is not None

    @property
    def touches(self) -> bool:
        return self._workflow.touch

    @property
    def cores(self) -> int:
        return self._workflow.cores

    @property
    def submits_jobs(self) -> bool:
        return 1 < (self._workflow.resource_settings.nodes or 0) < sys.maxsize  # --jobs

    def has_only_target(self, name: str) -> bool:
        """Returns whether the command asks for this alone. Snakemake says so only after parsing."""
        if not self.leads or self.has_module_config or name not in sys.argv[1:]:
            return False
        from snakemake.cli import get_argument_parser

        return set(get_argument_parser().parse_known_args()[0].targets) == {name}

    def limit_resources(self, here: Mapping[str, int], on_cluster: Mapping[str, int]) -> None:
        """Sets the totals that the user has not, once it is known where the jobs will run."""
        execute = self._workflow.execute

        def limited(executor_plugin: Any, **options: Any) -> Any:
            totals = here if executor_plugin.common_settings.local_exec else on_cluster
            for name, total in totals.items():
                if name not in self._workflow.global_resources:
                    self._workflow.register_resource(name, total)
            return execute(executor_plugin=executor_plugin, **options)

        self._workflow.execute = limited

    def install_with(self, file: Path, install: Callable[[Path], None]) -> None:
        """Has `install` make the conda environment of this file, wherever Snakemake wants it."""
        create = conda.Env.create

        def create_ours(env: Any, dryrun: bool = False) -> str:
            if not (dryrun or env.is_externally_managed or env._container_img):
                done = conda.get_env_setup_done_flag_file(prefix := Path(env.address))
                made = (prefix.exists() and done.exists()) or Path(env.archive_file).exists()
                if env.content == file.read_bytes() and not made:
                    done.unlink(missing_ok=True)
                    install(prefix)
                    done.touch()
            return create(env, dryrun)

        conda.Env.create = create_ours

    def waiting_jobs(self, with_finished: bool = False) -> list[DagJob]:
        dag = self._workflow.dag
        return [DagJob(dag, job) for job in dag.needrun_jobs(not with_finished)]

    def job_count(self) -> int:
        return len(self._workflow.dag)

    def finished_outputs(self) -> set[Path]:
        """Returns the files that the targets rest on, less those that are still to be made."""
        dag = self._workflow.dag
        return {Path(file) for job in {*dag.jobs} - {*dag.needrun_jobs()} for file in job.output}

    def is_forced(self, rule: str, outputs: Iterable[str]) -> bool:
        """Returns whether the user forced a job. Snakemake also forces what a killed run left."""
        settings = self._workflow.dag_settings
        words = [*settings.forcerun, *(settings.targets if settings.forcetargets else ())]
        files = {os.path.relpath(word) for word in words}
        return self._rules[rule] in self._workflow.dag.forcerules or not files.isdisjoint(outputs)

    @cached_property
    def scheduled(self) -> dict[str, bool]:
        """Maps each rule with a job in this run to whether any of them is forced."""
        names, found = {rule: name for name, rule in self._rules.items()}, dict[str, bool]()
        for job in self._workflow.dag.needrun_jobs():
            if name := names.get(job.rule):
                found[name] = found.get(name, False) or self.is_forced(name, map(str, job.output))
        return found

    def find_rules(self, rules: Any, commands: Collection[str]) -> list[str]:
        """Returns the names of the rules that run one of `commands`."""
        found = [name for name, proxy in rules._rules.items() if proxy.rule.shellcmd in commands]
        for name in found:
            self._rules[name] = rules._rules[name].rule
            self._params[name] = [*self._rules[name].params.keys()]
        return found

    def params(self, rule: str, wildcards: Wildcards) -> dict[str, Any]:
        """Evaluates the params that a rule declares."""
        source = self._rules[rule]
        params = {name: source.params.get(name) for name in self._params[rule]}
        for name, param in params.items():
            if callable(param):
                params[name] = source.apply_input_function(param, wildcards, raw_exceptions=True)[0]
        return params

    def add_request(
        self,
        rule: str,
        trigger: Callable[[str, Wildcards], Path],
        request: Callable[[str, Wildcards, Files, Files], Path],
    ) -> None:
        """Adds the input `trigger`, and the param `request`, which is made as its job starts."""

        def param(wildcards: Any, input: Any, output: Any) -> _Deferred:
            own = dict(wildcards.items())
            return _Deferred(lambda: request(rule, own, _files(input), _files(output)))

        self._rules[rule].set_input(trigger=lambda w: local(str(trigger(rule, dict(w.items())))))
        self._rules[rule].set_params(request=param)

    def leave_only_request(self, rule: str, request: Callable[[str, Wildcards], Path]) -> None:
        """Replaces a rule's inputs and params by the param `request`."""
        source = self._rules[rule]
        source._input, source._params = type(source.input)(), type(source.params)()
        source.set_params(request=lambda w: str(request(rule, dict(w.items()))))

    def replace_progress(
        self, started: Callable[[Iterable[int]], None], finished: Callable[[int], None]
    ) -> None:
        """Hides Snakemake's progress from the terminal, and passes on its jobs' numbers."""
        for handler in logging.getLogger("snakemake.logging").handlers:
            taken = any(isinstance(one, _JobEvents) for one in handler.filters)  # By a module.
            if getattr(handler, "stream", None) in (sys.stderr, sys.stdout) and not taken:
                handler.filters.insert(0, _JobEvents(started, finished))  # Before --quiet's.


@cache  # Once for the process, however many modules it uses.
def _poll_only_at_the_rate_limit() -> None:
    """Stops the scheduler from setting a timer while --max-jobs-per-timespan holds no job back.

    Each round sets one, which starts another round. So after n jobs it would go over all the
    ready jobs n times a second, and every run would wait for a timer before it ends.
    """
    from snakemake.scheduling.job_scheduler import JobScheduler  # It loads every executor plugin.

    if not (set_timer := getattr(JobScheduler, "_schedule_reevalutation", None)):  # Its spelling.
        return

    def set_timer_if_needed(scheduler: Any, delay: float) -> None:
        limiter = scheduler.job_rate_limiter
        at_limit = limiter is not None and len(limiter._jobs) >= limiter.max_jobs
        if at_limit or scheduler.workflow.dag.queue_input_jobs:  # It polls a queue likewise.
            set_timer(scheduler, delay)

    JobScheduler._schedule_reevalutation = set_timer_if_needed


def _files(named: Any) -> Files:
    return {name: str(f) if isinstance(f, str) else [*map(str, f)] for name, f in named.items()}


class _Deferred:
    """A param that Snakemake turns into text just before its job starts."""

    def __init__(self, value: Callable[[], Path]) -> None:
        self._value = value

    def __str__(self) -> str:
        return str(self._value())


class _JobEvents(logging.Filter):
    def __init__(
        self, started: Callable[[Iterable[int]], None], finished: Callable[[int], None]
    ) -> None:
        super().__init__()
        self._started, self._finished = started, finished

    def filter(self, record: Any) -> bool:
        event = str(getattr(record, "event", ""))
        if event == "job_started":
            self._started(record.jobs)
        elif event == "job_finished":
            self._finished(record.job_id)
        filler = event in _EVENTS or str(record.msg).startswith(_FILLER)
        return record.levelno > logging.INFO or not filler
