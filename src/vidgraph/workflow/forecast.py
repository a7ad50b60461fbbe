"""What a dry run ends with: the disk and the time that its jobs will need."""

import math
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from vidgraph.models.vlm import STORE
from vidgraph.system.pace import rough_duration
from vidgraph.system.speed import core_gflops, gpu_gflops, reading_speed
from vidgraph.workflow.costs import Costs, Work
from vidgraph.workflow.dataset import DatasetPlan
from vidgraph.workflow.disk import estimate_disk
from vidgraph.workflow.sizes import vlm_assumption

# The share of a large product's speed that whole networks reach. The GPU's is a guess.
CPU_SHARE, GPU_SHARE = 0.55, 0.15
PlannedJob = tuple[str, Mapping[str, str], int]  # Its rule, wildcards, and cores or GPUs.


@dataclass(frozen=True)
class Speeds:
    gflops: float  # That one job reaches.
    jobs: int  # At once.
    reading: float  # Bytes a second, for all jobs together.
    memory: float  # Bytes. Features that take under half of it are read from the disk only once.


def seconds_needed(works: Iterable[Work], speeds: Speeds) -> tuple[float, float]:
    """Of computing, and of reading features."""
    works = list(works)
    total = sum(work.seconds + work.gflop / speeds.gflops for work in works)
    once = [work.stored for work in works if work.stored < speeds.memory / 2]
    often = [work.stored * work.passes for work in works if work.stored >= speeds.memory / 2]
    computing = max(total / speeds.jobs, _longest(works, speeds))
    return computing, (max(once, default=0) + sum(often)) / speeds.reading


def _longest(works: list[Work], speeds: Speeds) -> float:
    return max(work.seconds + work.gflop / speeds.gflops / work.width for work in works)


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{math.ceil(size / 1e6)} MB"


def forecast(
    plans: Mapping[str, DatasetPlan],
    jobs: Iterable[PlannedJob],
    at_once: int | None,
    gpu_python: Path | None,
) -> str:
    """`gpu_python` is the environment's, if the run takes GPUs. A cluster has no `at_once`."""
    costs = {name: Costs(plan) for name, plan in plans.items()}
    works = [
        replace(costs[w["dataset"]].of(rule, w), width=width) if "dataset" in w else Work()
        for rule, w, width in jobs
    ]
    sizes: Counter[str] = Counter()
    for own in costs.values():
        sizes.update(estimate_disk(own.corpus, None, own.plan.dataset, own.vocabulary))
    parts = ", ".join(f"{name} {_size(size)}" for name, size in sizes.items() if size)
    disk = (
        f"Disk: about {_size(sizes.total())} for all results ({parts}). "
        f"{shutil.disk_usage('.').free / 1e9:,.0f} GB are free."
    )
    configs = (plan.config for plan in plans.values() if STORE in plan.dataset.stores)
    disk = " ".join([disk, *filter(None, dict.fromkeys(map(vlm_assumption, configs)))])
    peak = gpu_gflops(gpu_python) if gpu_python else core_gflops()
    share, unit = (GPU_SHARE, "GPU") if gpu_python else (CPU_SHARE, "core")
    gflops = share * peak if peak else math.inf
    speeds = Speeds(gflops, at_once or 1, reading_speed(Path()), psutil.virtual_memory().total)
    computing, reading = seconds_needed(works, speeds)
    read = f"{rough_duration(reading)} of reading features at {speeds.reading / 1e6:,.0f} MB/s"
    if peak is None:
        return (
            f"{disk}\nTime: {read}, and {sum(work.gflop for work in works) / 1e3:,.0f} TFLOP, "
            "whose time can't be measured here. Ask again on a node with a GPU, after "
            "`vidgraph run weights`."
        )
    if at_once:
        time = (
            f"{rough_duration(computing + reading)} on {at_once} {unit}{'s' * (at_once > 1)} "
            f"of {peak:,.0f} GFLOP/s, with {read}"
        )
    else:
        time = (
            f"{rough_duration(computing)} on a {unit} of {peak:,.0f} GFLOP/s for all jobs together "
            f"and {rough_duration(_longest(works, speeds))} for the longest, plus {read}"
        )
    return (
        f"{disk}\nTime: very roughly {time}.\nThat is for networks of the usual sizes. Cached "
        "results make it shorter."
    )
