# The checked settings, and the helpers that the rules share.
import re
import runpy
import sys
from operator import attrgetter
from pathlib import Path

from snakemake.utils import min_version

min_version("9.13")

# The workflow uses the code beside it, installed or not: in a clone, or else in the package.
_root = Path(str(workflow.current_basedir)).resolve().parents[1]
_package = _root / "src" / "vidgraph" if (_root / "src").is_dir() else _root.parent
if getattr(sys.modules.get("vidgraph"), "__path__", None) != [str(_package)]:
    runpy.run_path(str(_package / "launcher.py"))

from vidgraph.system.garbage import tune_garbage_collector

tune_garbage_collector()  # For a Snakemake that `vidgraph run` did not start, as on a cluster.

from vidgraph.migrate.params import has_legacy_jobs, legacy_params
from vidgraph.migrate.project import migrate
from vidgraph.workflow.adapter import Snakemake
from vidgraph.workflow.requests import Requests
from vidgraph.workflow.run import Run
from vidgraph.workflow.sources import source_digest

RUN = Run(Snakemake(workflow), config, migrate)
PLANS = RUN.datasets  # By name. See vidgraph/workflow/dataset.py.
REQUESTS = Requests(RUN, legacy_params if has_legacy_jobs(PLANS.values()) else None)
stage = REQUESTS.command
GPU = RUN.gpu
PROCESSES = RUN.machine.training_processes
# One thread a job keeps a CPU's results the same on any number of cores. Jobs fill the cores.
NETWORK_THREADS = 4 if GPU else 1
# But a large model's job takes the cores itself, since several would not fit a laptop's memory.
LARGE_THREADS = 4 if GPU else 8


def planned(question):
    """An input or a param that follows from the data set's plan and the wildcards."""
    return lambda wildcards: question(PLANS[wildcards.dataset], wildcards)


def setting(key):
    return planned(lambda plan, _: attrgetter(key)(plan.config))


def when(condition, path):
    """An input that only some data sets or variants have."""
    return planned(lambda plan, w: path.format(**w) if condition(plan, w) else [])


def every_shard(path):
    return planned(lambda plan, w: expand(path, shard=plan.shards, **w))


def root(wildcards):
    """The data set's folder, in which a job looks up the keys of the user's files."""
    return PLANS[wildcards.dataset].root


def pool(store):
    """Where a store's entries are kept by key."""
    return planned(lambda plan, w: plan.pool(store, w.shard))


def code(*modules):
    """A param by which a cheap result follows its code. A costly one has a `version` instead."""
    return lambda _: source_digest(*(f"vidgraph.{name}" for name in modules), named=True)


def growing(amount):
    """Each retry asks for half as much again."""
    return lambda wildcards, attempt: int(amount * 1.5 ** (attempt - 1))


def minutes(amount, resumes=False):
    """A job that resumes needs no more time for a retry. A day is a usual limit."""
    most = RUN.machine.cluster.max_minutes or 1440
    return lambda w, attempt: min(growing(amount)(w, 1 if resumes else attempt), most)


def gpus(count=1):
    """The resources of a job that takes GPUs if the run has any."""
    partition = RUN.machine.cluster.gpu_partition
    return {"gpu": GPU * count} | ({"slurm_partition": partition} if GPU and partition else {})


def any_of(names):
    return "|".join(map(re.escape, dict.fromkeys(names))) or "(?!)"


def datasets(**traits):
    """Matches the data sets that are, say, `imported=True`."""
    fits = lambda plan: all(getattr(plan, key) == value for key, value in traits.items())
    return any_of(name for name, plan in PLANS.items() if fits(plan))


wildcard_constraints:
    dataset=datasets(),
    variant=any_of(name for plan in PLANS.values() for name in plan.dataset.variants),
    seed=r"0|[1-9]\d*",
    shard=r"\d{3}",


onerror:
    RUN.repeat_errors()
