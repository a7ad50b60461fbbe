"""What made a run: versions, weights, recipes, and the time of each stage."""

import json
import platform
import shutil
import subprocess
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

import vidgraph
from vidgraph.bundle import BUNDLE, PACKAGE
from vidgraph.features.extractors import EXTRACTORS
from vidgraph.report.dataset_run import DatasetRun, VariantRun
from vidgraph.report.papers import foremost, in_order
from vidgraph.weights.network_folder import NetworkRecord

_FOR_NETWORKS = ("torch", "torchvision", "detectron2", "pytorchvideo", "timm", "transformers")
_FOR_DATA = ("av", "decord", "pycocoevalcap", "numpy", "h5py", "pandas")


def versions() -> dict[str, str]:
    found = {"vidgraph": vidgraph.__version__, "Python": platform.python_version()}
    for library in (*_FOR_NETWORKS, "peft", *_FOR_DATA):
        try:
            found[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            found[library] = "not installed"
    return found


def made(command: str) -> dict[str, str]:
    """When, by which command, and from which commits."""
    facts = {
        "Date": datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        "Command": command,
        "vidgraph's commit": _commit(BUNDLE)
        or _installed_commit()
        or "unknown, since this is not a git clone",
        "The project's commit": "" if Path.cwd() == BUNDLE else _commit(Path.cwd()),
    }
    return {name: fact for name, fact in facts.items() if fact}


def _commit(folder: Path) -> str:
    """Of a folder that is the top of a clone."""
    if not ((folder / ".git").exists() and shutil.which("git")):
        return ""
    describe = ["git", "describe", "--always", "--abbrev=12", "--exclude=*", "--dirty=, edited"]
    return subprocess.run(describe, cwd=folder, capture_output=True, text=True).stdout.strip()


def _installed_commit() -> str:
    """pip notes it when it installs from a repository."""
    notes = PACKAGE.parent.glob("vidgraph-*.dist-info/direct_url.json")
    sources = (json.loads(note.read_bytes()).get("vcs_info", {}) for note in notes)
    return next((str(source.get("commit_id", ""))[:12] for source in sources), "")


def origin_of(network: NetworkRecord) -> str:
    spec = EXTRACTORS[network.stage].get(network.settings.get("extractor", ""))
    if spec and spec.trained_as:  # Its `model` is then an unused default.
        return "Trained in this run."
    return "; ".join(f"{k}: {v}" for k, v in network.settings.items() if v is not None)


def recipes(run: DatasetRun) -> dict[str, Any]:
    """Each paper's foremost variant in full, and its others by what they change."""
    shown: dict[str, Any] = {}
    for paper in in_order(run.papers):
        first, *others = foremost(run, paper)
        if run.variants[first].outside:
            shown |= {name: run.variants[name].recipe for name in (first, *others)}
            continue
        shown[first] = base = _settings_used(run.variants[first])
        for name in others:
            shown[name] = {"extends": first} | _changes(_settings_used(run.variants[name]), base)
    return shown


def _settings_used(variant: VariantRun) -> dict[str, Any]:
    """Return the recipe, without training settings if the variant is never trained."""
    return {key: value for key, value in variant.recipe.items() if variant.trains or key != "train"}


def _changes(settings: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """`options` are free keys, so they are shown whole."""
    return {
        key: _changes(value, base.get(key) or {})
        if key != "options" and isinstance(value, dict)
        else value
        for key, value in settings.items()
        if key not in base or value != base[key]
    }


def stage_times(benchmarks: Path) -> list[dict[str, Any]]:
    """By rule, longest first: its jobs' summed wall time, and the peak memory of any one."""
    stages = []
    for folder in sorted(benchmarks.glob("*/")):
        # A job that is running or was killed may have left an empty file.
        if files := [path for path in sorted(folder.rglob("*.tsv")) if path.stat().st_size]:
            jobs = pd.concat(pd.read_csv(path, sep="\t") for path in files)
            jobs = jobs.reindex(columns=["s", "max_rss"]).apply(pd.to_numeric, errors="coerce")
            used = {"seconds": jobs["s"].sum(), "megabytes": jobs["max_rss"].max()}
            stages.append({"rule": folder.name, "jobs": len(files)} | used)
    return sorted(stages, key=lambda stage: -stage["seconds"])


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02d} min"
    return f"{minutes} min {rest:02d} s" if minutes else f"{seconds:.1f} s"
