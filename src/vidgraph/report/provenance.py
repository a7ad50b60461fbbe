"""What made a run: versions, weights, recipes, and the time of each stage."""

import platform
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

import vidgraph
from vidgraph.features.network_folder import NetworkRecord
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.report.papers import foremost, in_order

_LIBRARIES = (
    "torch",
    "torchvision",
    "detectron2",
    "pytorchvideo",
    "timm",
    "transformers",
    "av",
    "decord",
    "pycocoevalcap",
    "numpy",
    "h5py",
    "pandas",
)


@dataclass(frozen=True)
class StageTime:
    rule: str
    jobs: int
    seconds: float  # Of wall time, summed over its jobs.
    megabytes: float | None  # The peak of any one job. Snakemake misses it in short jobs.

    @property
    def duration(self) -> str:
        minutes, seconds = divmod(round(self.seconds), 60)
        if minutes >= 60:
            return f"{minutes // 60} h {minutes % 60:02d} min"
        return f"{minutes} min {seconds:02d} s" if minutes else f"{self.seconds:.1f} s"


def versions() -> dict[str, str]:
    found = {"vidgraph": vidgraph.__version__, "Python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            found[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            found[library] = "not installed"
    return found


def origin_of(network: NetworkRecord) -> str:
    if network.settings.get("extractor") == "trained":  # Its `model` is then an unused default.
        return "Trained in this run."
    return "; ".join(f"{k}: {v}" for k, v in network.settings.items() if v is not None)


def recipes(run: DatasetRun) -> dict[str, Any]:
    """Each paper's foremost variant in full, and its others by what they change."""
    shown = {}
    for paper in in_order(run.papers):
        first, *others = foremost(run, paper)
        shown[first] = base = run.variants[first].recipe
        for name in others:
            shown[name] = {"extends": first} | _changes(run.variants[name].recipe, base)
    return shown


def _changes(settings: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """`options` are free keys, so they are shown whole."""
    return {
        key: _changes(value, base.get(key) or {})
        if key != "options" and isinstance(value, dict)
        else value
        for key, value in settings.items()
        if key not in base or value != base[key]
    }


def stage_times(benchmarks: Path) -> list[StageTime]:
    """From Snakemake's benchmark files, longest first."""
    times = []
    for folder in sorted(benchmarks.glob("*/")):
        # A job that is running or was killed may have left an empty file.
        files = [path for path in sorted(folder.rglob("*.tsv")) if path.stat().st_size]
        if not files:
            continue
        jobs = pd.concat(pd.read_csv(path, sep="\t") for path in files)
        jobs = jobs.reindex(columns=["s", "max_rss"]).apply(pd.to_numeric, errors="coerce")
        peak = jobs["max_rss"].max()
        times.append(
            StageTime(folder.name, len(files), jobs["s"].sum(), peak if peak > 0 else None)
        )
    return sorted(times, key=lambda stage: -stage.seconds)
