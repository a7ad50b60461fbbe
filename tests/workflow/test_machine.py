"""What a run takes from the machine that starts it: its conda, and its number of GPUs."""

import json
import os

import pytest

from tests.workflow.projects import CLONE, configure, snakemake

pytestmark = pytest.mark.workflow
SNAKEFILE = f"""
include: {str(CLONE / "Snakefile")!r}

onstart:
    import json
    totals = {{k: v.value for k, v in workflow.global_resources.items() if not k.startswith("_")}}
    Path("totals.json").write_text(json.dumps(totals))

rule mine:
    output: "made"
    localrule: True
    conda: RUN.conda
    shell: "touch made"
"""
# As Miniconda, it refuses to install while the user's own channels count.
CONDA = """
case "$*" in
--version) echo conda 26.7.0 ;;
info*) echo '{"conda_prefix": "'$PWD'", "platform": "linux-64"}' ;;
config*) echo '{"get": {"channel_priority": "strict"}}' ;;
create*" --override-channels --channel=conda-forge python="*)
    mkdir -p "$5/bin" && ln -s /bin/true "$5/bin/python" ;;
*create*) echo Terms of Service have not been accepted >&2; exit 1 ;;
esac
"""


@pytest.fixture
def run(tmp_path):
    """Runs a rule of the user's on a machine with one GPU. Returns the resources' totals."""
    (configure(tmp_path) / "Snakefile").write_text(SNAKEFILE)
    (tmp_path / "bin").mkdir()
    for name, script in {"nvidia-smi": "echo GPU-a", "conda": CONDA, "activate": ""}.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}"}
    env |= dict.fromkeys(["VIDGRAPH_ENVIRONMENT", "CUDA_VISIBLE_DEVICES"])

    def run(*words):
        snakemake(tmp_path, "mine", *words, env=env)
        return json.loads((tmp_path / "totals.json").read_text())

    return run


def test_use_conda_installs_from_conda_forge_alone_and_local_jobs_share_the_gpus(run, tmp_path):
    assert run("--cores", "2", "--jobs", "4", "--use-conda") == {"gpu": 1}
    assert len([*tmp_path.glob(".snakemake/conda/*/bin/python")]) == 1


def test_one_total_on_the_command_line_changes_no_other_on_a_cluster(run):
    totals = run("--workflow-profile", CLONE / "profiles/slurm", "--resources", "licences=2")
    assert totals == {"licences": 2, "trainings": 8}
