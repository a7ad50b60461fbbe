"""The environment that holds torch and the rest. It is made once, for all of a user's projects."""

import asyncio
import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

import yaml

from vidgraph.bundle import BUNDLE
from vidgraph.errors import VidgraphError
from vidgraph.io.files import cache_folder, digest, remove
from vidgraph.io.locks import hold
from vidgraph.system.gpus import visible_gpus

READY = ".vidgraph-ready"
CUDA_GLIBC = (2, 28)  # conda-forge builds CUDA 12.9 for none older.
SPACY_MODEL = "en_core_web_sm"  # It is not on PyPI, so no extra can bring it.
# What conda, rattler and pip say when no build fits. pip says so too after retrying in vain.
_NO_BUILD = re.compile("PackagesNotFound|Unsatisfiable|Cannot solve|No matching distribution")


def uses_cuda(device: str) -> bool:
    return device == "cuda" or (device == "auto" and bool(visible_gpus()))


def environment_file(device: str) -> Path:
    return BUNDLE / "envs" / ("cuda.yaml" if uses_cuda(device) else "cpu.yaml")


def find_conda() -> str | None:
    return shutil.which("conda") or shutil.which(os.environ.get("CONDA_EXE", "conda"))


def own_environment(name: str | None) -> Path | None:
    """The user's own, from the config or VIDGRAPH_ENVIRONMENT: a folder, or a conda name."""
    name = name or os.environ.get("VIDGRAPH_ENVIRONMENT")
    if not name:
        return None
    candidates = [Path(name).expanduser().absolute()]
    if not candidates[0].is_dir() and (conda := find_conda()):
        listed = subprocess.run([conda, "env", "list", "--json"], capture_output=True, text=True)
        known = json.loads(listed.stdout)["envs"] if listed.returncode == 0 else []
        candidates = [Path(folder) for folder in known if Path(folder).name == name]
    if not candidates or not (candidates[0] / "bin" / "python").exists():
        raise VidgraphError(
            f"The environment {name!r} is neither a folder with bin/python nor one that conda "
            "knows. Correct `environment` (or VIDGRAPH_ENVIRONMENT), or remove it."
        )
    return candidates[0]


def shared_environment(device: str) -> Path:
    """Named by what it holds, so a comment in the file changes nothing."""
    file = environment_file(device)
    return cache_folder() / "envs" / f"{file.stem}-{digest(yaml.safe_load(file.read_bytes()))}"


def how_to_install(missing: Collection[str]) -> str:
    """Return the advice for getting these libraries into this Python."""
    if "detectron2" in missing:
        return "That is only in the conda environment of envs/, which needs Linux."
    spacy = f"`python -m spacy download {SPACY_MODEL}`"
    if set(missing) == {SPACY_MODEL}:
        return f"Install it with {spacy}."
    extra = 'Install vidgraph with its `torch` extra: in its clone, `pip install ".[torch]"`'
    return f"{extra}, and then {spacy}." if SPACY_MODEL in missing else f"{extra}."


def ensure_environment(
    device: str = "auto", own: str | None = None, missing: Collection[str] = ()
) -> Path:
    """Return the environment's folder, after installing it if need be.

    `missing` are the libraries that a command lacks in this Python. A run gives none.
    """
    if chosen := own_environment(own):
        return chosen
    prefix = shared_environment(device)
    if not (prefix / READY).exists():
        if set(missing) == {SPACY_MODEL} or (missing and sys.platform != "linux"):
            raise VidgraphError(
                f"This needs {', '.join(dict.fromkeys(missing))}. {how_to_install(missing)}"
            )
        try:
            lock = hold(prefix.with_suffix(".lock"), wait=True)
        except OSError as error:
            raise VidgraphError(
                f"The environment can't be installed in {prefix.parent} ({error.strerror}). "
                "Set VIDGRAPH_CACHE to a folder that you can write to, with 10 GB free."
            ) from error
        if not (prefix / READY).exists():
            install_environment(device, prefix)
            (prefix / READY).touch()
        del lock
    return prefix


def _check_platform(device: str) -> None:
    if sys.platform != "linux":
        raise VidgraphError(
            "vidgraph installs its environment only on Linux. Name one of your own with "
            "`environment:`, or caption through a server."
        )
    name, version = platform.libc_ver()
    old = name == "glibc" and tuple(map(int, version.split(".")[:2])) < CUDA_GLIBC
    if old and uses_cuda(device):
        raise VidgraphError(
            f"The CUDA environment needs glibc {CUDA_GLIBC[0]}.{CUDA_GLIBC[1]} or later, and this "
            f"machine has {version}. Use a newer node or a container (such as Apptainer with "
            "Debian 12), or name an environment of your own with `environment:`."
        )


def install_environment(device: str, prefix: Path) -> None:
    """Install the device's file of envs/ at `prefix`, from that file's channels alone."""
    _check_platform(device)
    file = environment_file(device)
    print(f"Installing {file.name} into {prefix}. This takes minutes, once.", file=sys.stderr)
    declared = yaml.safe_load(file.read_bytes())
    packages = [entry for entry in declared["dependencies"] if isinstance(entry, str)]
    from_pip = [
        p for entry in declared["dependencies"] if isinstance(entry, dict) for p in entry["pip"]
    ]
    for package in packages:
        if package.startswith("cuda-version=") and not visible_gpus():  # As on a login node.
            os.environ.setdefault("CONDA_OVERRIDE_CUDA", package.partition("=")[2])
    remove(prefix)  # What an interrupted attempt left.
    try:
        _install_conda_packages(packages, declared["channels"], prefix)
        pip = [
            str(prefix / "bin/python"),
            "-I",
            "-m",
            "pip",
            "install",
            "--root-user-action=ignore",
        ]
        subprocess.run([*pip, *from_pip], check=True, capture_output=True, text=True)
    except Exception as error:
        detail = getattr(error, "stderr", None) or str(error)
        raise VidgraphError(
            f"Could not install {file}:\n{detail[-2000:]}\n{_cure(detail, device)} "
            "Or name an environment of your own with `environment:`."
        ) from error


def _cure(failure: str, device: str) -> str:
    if not _NO_BUILD.search(failure) or "Retrying" in failure:
        return "Check the network and the free disk, and run the same command again."
    driver = ", or its GPU driver is too old: then choose the device `cpu`"
    return (
        f"A package has no build for this machine ({platform.machine()})"
        f"{driver if uses_cuda(device) else ''}. "
        "`vidgraph caption` also works through a server, or with the `torch` extra."
    )


def _install_conda_packages(packages: list[str], channels: list[str], prefix: Path) -> None:
    if conda := find_conda():
        options = ["--override-channels", *(f"--channel={channel}" for channel in channels)]
        command = [conda, "create", "--yes", "--quiet", "--prefix", str(prefix), *options]
        subprocess.run([*command, *packages], check=True, capture_output=True, text=True)
        return
    if importlib.util.find_spec("rattler") is None:
        raise VidgraphError("There is no conda on PATH. Install one, or `pip install py-rattler`.")
    import rattler

    async def install() -> None:
        machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
        specs = [rattler.MatchSpec(package) for package in packages]
        records = await rattler.solve(channels, specs, virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())

    asyncio.run(install())


if __name__ == "__main__":
    try:
        print(ensure_environment(), flush=True)
    except VidgraphError as problem:
        sys.exit(str(problem))
