"""Finds what this machine has and lacks for a project. It installs and fetches nothing."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import EXTRACTORS, extractor_of
from vidgraph.features.fetch import is_cached
from vidgraph.io.files import cache_folder
from vidgraph.project.load import CONFIG_FILE, Project, load_project
from vidgraph.settings.config import Machine
from vidgraph.settings.extractors import CopiedSettings
from vidgraph.system import environment
from vidgraph.system.gpus import visible_gpus

NEEDED_GB = 10  # The environment, its downloads and a small run.
Finding = tuple[Literal["ok", "note", "problem"], str, str]  # State, subject and detail.


def diagnose() -> Iterator[Finding]:
    """Checks the config in this folder, if there is one, and all that its run would need."""
    project = None
    try:
        if CONFIG_FILE.exists():
            project = load_project()
            yield "ok", "config", f"{CONFIG_FILE}: {', '.join(project.datasets)}"
        else:
            yield "note", "config", "none here; `vidgraph init .` writes one"
    except VidgraphError as error:
        yield "problem", "config", str(error)
    if conda := environment.find_conda():
        yield "ok", "conda", conda
    else:
        yield "note", "conda", "not on PATH; only plain `snakemake --use-conda` needs it"
    yield from _environment(project.machine if project else Machine())
    yield from _weights(project)
    yield from _disks()


def _environment(machine: Machine) -> Iterator[Finding]:
    try:
        own = environment.own_environment(machine.environment)
    except VidgraphError as error:
        yield "problem", "environment", str(error)
        return
    prefix = own or environment.shared_environment(machine.device)
    if ready := own or (prefix / environment.READY).exists():
        yield "ok", "environment", str(prefix)
        yield _java(prefix)
    else:
        yield "note", "environment", f"not made yet; the first run installs it in {prefix}"
        yield "note", "Java", "comes with the environment"
    yield _gpu(machine, prefix if ready else None)


def _java(prefix: Path) -> Finding:
    java = shutil.which("java", path=prefix / "bin") or shutil.which("java")
    answer = java and subprocess.run([java, "-version"], capture_output=True, text=True)
    if not answer or answer.returncode:
        return "problem", "Java", f"scores need it; install openjdk 11 into {prefix}"
    version = next((line for line in answer.stderr.splitlines() if "version" in line), "")
    return "ok", "Java", f"{version} ({java})"


def _gpu(machine: Machine, prefix: Path | None) -> Finding:
    if not (gpus := visible_gpus()):
        if machine.device == "cuda":
            return "note", "GPU", "none here, though `device: cuda`; fine on a login node"
        return "note", "GPU", "none, so the CPU is used (the presets finetune and laptop suit it)"
    if prefix and environment.uses_cuda(machine.device):
        probe = [str(prefix / "bin/python"), "-I", "-c", "import torch; torch.zeros(1).cuda()"]
        if subprocess.run(probe, capture_output=True).returncode:
            cure = "update the NVIDIA driver, name another `environment`, or set `device: cpu`"
            return "problem", "GPU", f"the environment's torch can't use it; {cure}"
    return "ok", "GPU", f"{len(gpus)} visible"


def _weights(project: Project | None) -> Iterator[Finding]:
    if project is None:
        yield "note", "weights", f"downloaded as a project needs them, into {cache_folder()}"
        return
    sections = (
        (stage, getattr(dataset.config, stage))
        for dataset in project.datasets.values()
        for stage in EXTRACTORS
        if stage in dataset.stores and not dataset.config.release.kind
    )
    for stage, section in dict.fromkeys(sections):
        weights = section.weights if isinstance(section, CopiedSettings) else None
        local = Path(weights or section.model)
        if extractor_of(stage, section).trained_as:
            yield "ok", "weights", f"{stage}: trained by the run"
        elif is_cached(stage, section) or local.expanduser().exists():
            yield "ok", "weights", f"{stage}: {section.model}"
        else:
            cure = "`vidgraph run weights` downloads it"
            yield "note", "weights", f"{stage}: {section.model} is not here yet; {cure}"


def _disks() -> Iterator[Finding]:
    cures = {Path.cwd(): "move the project", cache_folder(): "set VIDGRAPH_CACHE"}
    for folder, cure in cures.items():
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        free = shutil.disk_usage(existing).free / 1e9
        detail = f"{free:,.0f} GB free at {folder}"
        if free < NEEDED_GB:
            yield "problem", "disk", f"{detail}; free {NEEDED_GB} GB, or {cure}"
        else:
            yield "ok", "disk", detail
