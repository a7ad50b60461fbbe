# The checked plan of the run, and what every rule shares.
import runpy
from pathlib import Path

from snakemake.utils import min_version

min_version("9.13")

# The workflow uses the code beside it, installed or not: in a clone, or else in the package.
_root = Path(workflow.basedir)
_clone = _root / "src" / "vidgraph"
runpy.run_path(str((_clone if _clone.is_dir() else _root.parent) / "launcher.py"))

from vidgraph.layout import SCORED_SPLITS, Layout
from vidgraph.planning.run import Run

RUN = Run(workflow)
PLAN = RUN.plan
FILES = Layout("{dataset}")
GPU = RUN.gpu
PROCESSES = RUN.machine.training_processes
# One thread a job keeps a CPU's results the same on any number of cores. Jobs fill the cores.
NETWORK_THREADS = 4 if GPU else 1


def store(stage):
    return FILES.store(stage, "{shard}")


def growing(amount):
    """Each retry asks for half as much again."""
    return lambda wildcards, attempt: int(amount * 1.5 ** (attempt - 1))


wildcard_constraints:
    dataset=PLAN.dataset_pattern(),
    variant=PLAN.variant_pattern(),
    seed=r"0|[1-9]\d*",
    shard=r"\d{3}",


onstart:
    RUN.start()


onerror:
    RUN.repeat_errors()
