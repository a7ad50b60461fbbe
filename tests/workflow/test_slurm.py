import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.workflow.projects import (
    COMMAND,
    ENVIRONMENT,
    configure,
    planned,
    scores,
    vidgraph,
)

pytestmark = pytest.mark.workflow
# The test cluster has no accounting, and nobody minds how often it is asked.
SUBMIT = (
    f"{shlex.join(COMMAND)} run --workflow-profile slurm --slurm-status-command squeue "
    "--slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1 "
    "--slurm-no-account"
)
CLUSTER = {"gpu_partition": "gpu", "max_minutes": 120}  # Its partitions refuse any longer job.


def on_cluster(folder, script):
    """Each job's fields, as SLURM has them after the script."""
    tools = ("slurmctld", "slurmd", "munged", "ip", "unshare")
    if os.geteuid() or not all(map(shutil.which, tools)):
        pytest.skip("needs root, and Debian's slurm-wlm, munge and iproute2")
    if subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("needs leave to make namespaces")
    script += " && scontrol --oneliner show job > jobs.txt"
    done = subprocess.run(
        [Path(__file__).with_name("with_slurm.sh"), "bash", "-c", script],
        cwd=folder,
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=1500,
    )
    assert done.returncode == 0, done.stderr[-6000:]
    lines = (folder / "jobs.txt").read_text().splitlines()
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]


def test_a_run_through_sbatch_has_the_scores_of_a_local_run(finished, tmp_path):
    # A config that is edited while jobs wait in the queue must not reach them.
    spoil = "until [ -e results/shapes/corpus.json ]; do sleep 1; done; mv config.yaml away.yaml"
    script = f"({spoil}) & {SUBMIT} --retries 0 tables && mv away.yaml config.yaml"

    jobs = on_cluster(configure(tmp_path, cluster=CLUSTER), script)

    assert scores(tmp_path) == scores(finished)
    assert planned(tmp_path, "tables") == {}
    assert {(job["JobState"], job["Partition"]) for job in jobs} == {("COMPLETED", "cpu")}
    trainings = [job for job in jobs if "rule_fit" in job["Comment"]]
    asked = [(job["TimeLimit"], job["MinMemoryNode"]) for job in trainings]
    assert asked == [("02:00:00", "16000M")] * 2


def test_a_gpu_job_and_its_retry_start_on_the_gpu_partition(project):
    """The GPUs are made up, so the job starts, finds none, and fails."""
    trained = "results/shapes/trained/d-lsg/seed0"
    script = f"! {SUBMIT} {trained} --forcerun {trained} --retries 1"

    jobs = on_cluster(configure(project, device="cuda", cluster=CLUSTER), script)

    asked = [(job["Partition"], job["TimeLimit"], job["MinMemoryNode"]) for job in jobs]
    assert asked == [("gpu", "02:00:00", "16000M"), ("gpu", "02:00:00", "24000M")]
    assert all("gpu:1" in job["TresPerJob"] for job in jobs)
    assert "finds no GPU" in (project / "results/logs/fit/shapes/d-lsg/seed0.log").read_text()


def test_every_job_that_takes_a_gpu_names_the_partition_and_none_outlasts_the_limit(tmp_path):
    configure(tmp_path, device="cuda", cluster=CLUSTER | {"max_minutes": 45}, ground=["d-lsg"])
    done = vidgraph(tmp_path, "run", "--dry-run", "--config", "also_run=[knn-hast]")
    lines = re.findall(r"^ +resources: (.*runtime.*)", done.stdout + done.stderr, re.M)
    jobs = [dict(re.findall(r"(\w+)=([^,]*)", line)) for line in lines]
    places = {(job.get("gpu", "0"), job.get("slurm_partition")) for job in jobs}
    assert places == {("0", None), ("1", "gpu")}
    assert max(int(job["runtime"]) for job in jobs) == 45


@pytest.mark.parametrize(("limit", "scoring"), [(None, 1440), (10_000, 1620)])
def test_a_third_attempt_asks_for_more_time_only_if_it_starts_anew(tmp_path, limit, scoring):
    configure(tmp_path, cluster={"max_minutes": limit})
    done = vidgraph(tmp_path, "run", "--dry-run", "--attempt", "3")
    found = re.findall(r"^rule (\w+):.*?runtime=(\d+)", done.stdout + done.stderr, re.M | re.S)
    assert (dict(found)["fit"], dict(found)["score"]) == ("1440", str(scoring))


def test_trainings_alone_take_the_resource_that_a_cluster_caps(tmp_path):
    done = vidgraph(configure(tmp_path), "run", "--dry-run")
    jobs = re.findall(
        r"^\w*rule (\w+):.*?^ +resources: (.*?)$", done.stdout + done.stderr, re.M | re.S
    )
    assert {rule for rule, resources in jobs if "trainings=1" in resources} == {"fit"}
