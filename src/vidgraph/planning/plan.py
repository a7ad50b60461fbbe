"""The whole run, as the rules ask for it."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest
from vidgraph.planning.job import Job
from vidgraph.planning.model_jobs import DatasetJobs
from vidgraph.project.load import Project
from vidgraph.settings.fields import plain
from vidgraph.stamps import Stamp

TABLES = ("dlsg-table1", "dlsg-table2", "hast-table1", "hast-table2", "hast-table3")
FIGURES = ("dlsg-figure5", "dlsg-figure6", "hast-figure2")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the run before any job. Snakemake would wrap even SystemExit in a traceback."""
    try:
        yield
    except VidgraphError as error:
        sys.stdout.flush()
        print(error, file=sys.stderr, flush=True)
        os._exit(1)


class Plan:
    def __init__(self, project: Project, decides: bool = True) -> None:
        """Only the main process `decides` what reruns; a cluster's jobs plan again, for one job."""
        self.machine, self._decides = project.machine, decides
        self.datasets = {name: DatasetJobs(dataset) for name, dataset in project.datasets.items()}
        self._jobs: dict[str, tuple[Job, str]] = {}

    def check(self) -> None:
        for jobs in self.datasets.values():
            jobs.check()

    @staticmethod
    def pattern(names: Iterable[str]) -> str:
        return "|".join(map(re.escape, names)) or "(?!)"

    def dataset_pattern(self, **traits: bool) -> str:
        """Matches the data sets that are, say, `imported=True`."""
        return self.pattern(
            name
            for name, jobs in self.datasets.items()
            if all(getattr(jobs, trait) == value for trait, value in traits.items())
        )

    def variant_pattern(self) -> str:
        return self.pattern(
            {name: None for jobs in self.datasets.values() for name in jobs.variants}
        )

    def _job(self, rule: str, wildcards: Any) -> tuple[str, Job, str]:
        values = dict(wildcards.items())
        order = ("dataset", "stage", "variant", "seed", "shard", "name")
        parts = [f"seed{values[k]}" if k == "seed" else values[k] for k in order if k in values]
        name = "/".join([rule, *parts])
        if name not in self._jobs:
            owner = self.datasets[values.pop("dataset")] if "dataset" in values else self
            with plain_errors():
                job = getattr(owner, rule)(**values)
                self._jobs[name] = job, job.request(name)
        return name, *self._jobs[name]

    def inputs(self, rule: str) -> Callable[[Any], list[str]]:
        def files(wildcards: Any) -> list[str]:
            name, job, request = self._job(rule, wildcards)
            stamp = Stamp(name)
            stale = self._decides and (job.forced or stamp.differs(digest(json.loads(request))))
            return [*map(str, job.inputs), *([stamp.new_marker()] if stale else [])]

        return files

    def request(self, rule: str) -> Callable[[Any], str]:
        return lambda wildcards: self._job(rule, wildcards)[2]

    def gather(self, files: Callable[[DatasetJobs], Iterable[Path]]) -> Callable[[Any], list[str]]:
        """An input function for a target that collects files from every data set."""
        return lambda _: [str(path) for jobs in self.datasets.values() for path in files(jobs)]

    def _shown(self, names: tuple[str, ...]) -> list[str]:
        papers = {paper for jobs in self.datasets.values() for paper in jobs.papers()}
        return [name for name in names if name.partition("-")[0] in papers]

    def tables(self) -> list[str]:
        return self._shown(TABLES)

    def figures(self) -> list[str]:
        return self._shown(FIGURES)

    def _report(self, stage: str, paper: str | None, **arguments: Any) -> Job:
        shown = [jobs for jobs in self.datasets.values() if paper in (None, *jobs.papers())]
        inputs = [
            p for jobs in shown for p in (jobs.layout.usable, jobs.layout.scores, *jobs.recalls())
        ]
        if stage in ("figure", "page"):
            inputs += [path for jobs in shown for path in jobs.predictions()]
        if stage == "page":
            inputs += [path for jobs in shown for path in jobs.models()]
        return Job(stage, arguments | {"datasets": [jobs.summary(paper) for jobs in shown]}, inputs)

    def scores_csv(self) -> Job:
        return self._report("scores_csv", None)

    def table(self, name: str) -> Job:
        return self._report("table", name.partition("-")[0], name=name)

    def figure(self, name: str) -> Job:
        return self._report("figure", name.partition("-")[0], name=name)

    def page(self) -> Job:
        left_out = ("dlsg", "hast", "variants")  # The page has each variant's own recipe.
        settings = {
            name: {key: value for key, value in plain(jobs.config).items() if key not in left_out}
            for name, jobs in self.datasets.items()
        }
        return self._report("page", None, settings=settings)
