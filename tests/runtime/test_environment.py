import platform
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from packaging.requirements import Requirement

from vidgraph.cli import main as cli
from vidgraph.errors import VidgraphError
from vidgraph.system import environment, gpus


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """The folders into which conda was asked to install. pip is a script that does nothing."""
    prefixes = []

    def install(packages, channels, prefix):
        prefixes.append(prefix)
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin/python").write_text(
            '#!/bin/sh\nprintf %s "$PIP_SAYS" >&2; [ ! "$PIP_SAYS" ]'
        )
        (prefix / "bin/python").chmod(0o755)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "CONDA_OVERRIDE_CUDA", ""
    )  # Or the installer's value would outlast the test.
    monkeypatch.delenv("VIDGRAPH_ENVIRONMENT", raising=False)
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path))
    monkeypatch.setattr(environment, "_install_conda_packages", install)
    return prefixes


@pytest.mark.parametrize(
    ("device", "glibc", "installs"),
    [
        ("cuda", "2.17", False),
        ("cuda", "2.9", False),
        ("cuda", "2.28", True),
        ("cpu", "2.17", True),
    ],
)
def test_only_cuda_needs_a_newer_glibc(device, glibc, installs, monkeypatch):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", glibc))
    if installs:
        assert environment.ensure_environment(device).is_dir()
    else:
        with pytest.raises(VidgraphError, match=f"glibc 2.28 or later, .* has {glibc}"):
            environment.ensure_environment(device)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_decord_is_installed_only_where_it_has_a_wheel(device):
    [from_pip] = yaml.safe_load(environment.environment_file(device).read_text())["dependencies"][
        -1
    ].values()
    [decord] = (one for one in map(Requirement, from_pip) if one.name == "decord")
    wanted = [decord.marker.evaluate({"platform_machine": m}) for m in ("x86_64", "aarch64")]
    assert wanted == [True, False]


@pytest.mark.parametrize(
    ("said", "cure"),
    [
        ("ERROR: No matching distribution found for x", r"no build for this machine \(aarch64\)"),
        ("WARNING: Retrying (Retry(total=0))\nERROR: No matching distribution found", "network"),
        ("OSError: [Errno 28] No space left on device", "free disk"),
    ],
)
def test_a_package_without_a_build_is_not_blamed_on_the_network(said, cure, installed, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setenv("PIP_SAYS", said)
    with pytest.raises(VidgraphError, match=cure):
        environment.ensure_environment("cpu")
    assert not (installed[0] / environment.READY).exists()


def caption(monkeypatch, lacking, *options):
    """Run the command in a Python that lacks a library. Return the exit code."""
    monkeypatch.setitem(sys.modules, lacking, None)
    monkeypatch.setattr(cli, "run_child", lambda *_: 0)
    Path("a.mp4").touch()
    return cli.main(["caption", "a.mp4", *options])


@pytest.mark.parametrize(("options", "kind"), [([], "cuda"), (["--device", "cpu"], "cpu")])
def test_the_commands_device_chooses_the_environment(options, kind, installed, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpus, "_installed", lambda: ("GPU-a",))
    assert caption(monkeypatch, "safetensors", *options) == 0
    assert [prefix.name.partition("-")[0] for prefix in installed] == [kind]


@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_boxes_without_spacys_model_ask_for_that_alone(system, installed, monkeypatch, capsys):
    monkeypatch.setattr(environment, "sys", SimpleNamespace(platform=system))
    assert caption(monkeypatch, "en_core_web_sm", "--boxes") == 1
    told = capsys.readouterr().err
    assert "spacy download en_core_web_sm" in told and "extra" not in told and not installed


def test_an_environment_that_is_there_serves_in_place_of_spacys_model(installed, monkeypatch):
    environment.ensure_environment()
    assert caption(monkeypatch, "en_core_web_sm", "--boxes") == 0 and len(installed) == 1
