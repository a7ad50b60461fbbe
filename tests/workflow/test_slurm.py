import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.workflow.projects import COMMAND, ENVIRONMENT, configure, planned, scores

pytestmark = pytest.mark.workflow


def test_a_run_through_sbatch_has_the_scores_of_a_local_run(finished, tmp_path):
    tools = ("slurmctld", "slurmd", "munged", "ip", "unshare")
    if os.geteuid() or not all(map(shutil.which, tools)):
        pytest.skip("needs root, and Debian's slurm-wlm, munge and iproute2")
    if subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("needs leave to make namespaces")
    # The test cluster has no accounting, and nobody minds how often it is asked.
    hurry = "--slurm-status-command squeue --slurm-init-seconds-before-status-checks 1"
    hurry += " --seconds-between-status-checks 1 --slurm-no-account --retries 0"
    script = f"{shlex.join(COMMAND)} run tables --workflow-profile slurm {hurry}"
    # A config that is edited while jobs wait in the queue must not reach them.
    spoil = "until [ -e results/shapes/corpus.json ]; do sleep 1; done; mv config.yaml away.yaml"
    script = f"({spoil}) & {script} && mv away.yaml config.yaml"
    script += " && scontrol --oneliner show job > jobs.txt"

    done = subprocess.run(
        [Path(__file__).with_name("with_slurm.sh"), "bash", "-c", script],
        cwd=configure(tmp_path),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=1500,
    )

    assert done.returncode == 0, done.stderr[-6000:]
    assert scores(tmp_path) == scores(finished)
    assert planned(tmp_path, "tables") == {}
    trainings = [
        job for job in (tmp_path / "jobs.txt").read_text().split("\n") if "rule_fit" in job
    ]
    assert len(trainings) == 2
    assert all("JobState=COMPLETED" in job and "TimeLimit=1-00:00:00" in job for job in trainings)
    assert all("MinMemoryNode=16000M" in job for job in trainings)
