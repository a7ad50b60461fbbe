"""Say what this machine has, and what to do about the rest.

Nothing is installed or fetched.
"""

import argparse
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import EXTRACTORS
from vidgraph.io.files import cache_folder
from vidgraph.runtime.gpus import visible_gpus

if TYPE_CHECKING:  # `vidgraph --help` imports this file, so what is slow waits until it is used.
    from vidgraph.project.load import Project
    from vidgraph.settings.config import Machine

NEEDS: tuple[str, ...] = ()
NEEDED_GB = 10  # The environment, its downloads and a small run.


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "note", "problem"]
    subject: str
    detail: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it in a project's folder to have the project's settings checked too."


def main(arguments: argparse.Namespace) -> int:
    findings = examine()
    for finding in findings:
        print(f"{finding.state:<8}{finding.subject:<13}{finding.detail}")
    return int(any(finding.state == "problem" for finding in findings))


def examine() -> list[Finding]:
    from vidgraph.project.load import CONFIG_FILE, load_project
    from vidgraph.settings.config import Machine

    project, config = None, Finding("note", "config", "none here; `vidgraph init .` writes one")
    if CONFIG_FILE.exists():
        try:
            project = load_project()
            config = Finding("ok", "config", f"{CONFIG_FILE}: {', '.join(project.datasets)}")
        except VidgraphError as error:
            config = Finding("problem", "config", str(error))
    machine = project.machine if project else Machine()
    return [config, _conda(), *_environment(machine), *_weights(project), *_disks()]


def _conda() -> Finding:
    from vidgraph.runtime.environment import find_conda

    if conda := find_conda():
        return Finding("ok", "conda", conda)
    return Finding("note", "conda", "not on PATH; only plain `snakemake --use-conda` needs it")


def _environment(machine: "Machine") -> Iterator[Finding]:
    from vidgraph.runtime.environment import READY, own_environment, shared_environment

    try:
        own = own_environment(machine.environment)
    except VidgraphError as error:
        yield Finding("problem", "environment", str(error))
        return
    prefix = own or shared_environment(machine.device)
    ready = bool(own) or (prefix / READY).exists()
    if ready:
        yield Finding("ok", "environment", str(prefix))
        yield _java(prefix)
    else:
        yield Finding("note", "environment", f"not made yet; the first run installs it in {prefix}")
        yield Finding("note", "Java", "comes with the environment")
    yield _gpu(machine, prefix if ready else None)


def _java(prefix: Path) -> Finding:
    java = shutil.which("java", path=prefix / "bin") or shutil.which("java")
    answer = java and subprocess.run([java, "-version"], capture_output=True, text=True)
    if not answer or answer.returncode:
        return Finding("problem", "Java", f"scores need it; install openjdk 11 into {prefix}")
    version = next((line for line in answer.stderr.splitlines() if "version" in line), "")
    return Finding("ok", "Java", f"{version} ({java})")


def _gpu(machine: "Machine", prefix: Path | None) -> Finding:
    from vidgraph.runtime.environment import uses_cuda

    if not (gpus := visible_gpus()):
        if machine.device == "cuda":
            return Finding("note", "GPU", "none here, though `device: cuda`; fine on a login node")
        return Finding("note", "GPU", "none; the CPU does the work (the laptop preset suits it)")
    if prefix and uses_cuda(machine.device):
        probe = [str(prefix / "bin/python"), "-I", "-c", "import torch; torch.zeros(1).cuda()"]
        if subprocess.run(probe, capture_output=True).returncode:
            cure = "update the NVIDIA driver, name another `environment`, or set `device: cpu`"
            return Finding("problem", "GPU", f"the environment's torch can't use it; {cure}")
    return Finding("ok", "GPU", f"{len(gpus)} visible")


def _weights(project: "Project | None") -> Iterator[Finding]:
    from vidgraph.features.extractors import extractor_of
    from vidgraph.features.fetch import is_cached

    if project is None:
        yield Finding("note", "weights", f"fetched as a project needs them, into {cache_folder()}")
        return
    configs = [d.config for d in project.datasets.values() if not d.config.release.kind]
    for stage, section in dict.fromkeys((s, getattr(c, s)) for c in configs for s in EXTRACTORS):
        if extractor_of(stage, section).trained_as:
            yield Finding("ok", "weights", f"{stage}: trained by the run")
        elif (
            is_cached(stage, section)
            or Path(section.weights or section.model).expanduser().exists()
        ):
            yield Finding("ok", "weights", f"{stage}: {section.model}")
        else:
            cure = "`vidgraph run weights` fetches it, or give a file as `weights`"
            yield Finding("note", "weights", f"{stage}: {section.model} is not here yet; {cure}")


def _disks() -> Iterator[Finding]:
    cures = {Path.cwd(): "move the project", cache_folder(): "set VIDGRAPH_CACHE"}
    for folder, cure in cures.items():
        free = (
            shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free / 1e9
        )
        detail = f"{free:,.0f} GB free at {folder}"
        if free < NEEDED_GB:
            yield Finding("problem", "disk", f"{detail}; free {NEEDED_GB} GB, or {cure}")
        else:
            yield Finding("ok", "disk", detail)
