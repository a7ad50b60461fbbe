"""VIDGRAPH_TEST_KILLS sets how often the run is killed."""

import csv
import os
import random
import signal
import subprocess
import time

import pytest

from tests.workflow.projects import COMMAND, ENVIRONMENT, configure, scores, vidgraph

pytestmark = pytest.mark.workflow


def moments(finished, count):
    """(a job's log, seconds into that job), in the run's order, and spread over all its rules."""
    chance, by_rule = random.Random(0), {}
    for timing in sorted((finished / "results/benchmarks").rglob("*.tsv")):
        job = timing.relative_to(finished / "results/benchmarks")
        with timing.open() as stream:
            seconds = float(next(csv.DictReader(stream, delimiter="\t"))["s"])
        by_rule.setdefault(job.parts[0], []).append((timing.stat().st_mtime, job, seconds))
    rules = chance.sample(sorted(by_rule), len(by_rule))
    chosen = sorted(chance.choice(by_rule[rule]) for rule in (rules * count)[:count])
    return [(job.with_suffix(".log"), chance.uniform(0, 0.9) * s) for _, job, s in chosen]


def start(folder):
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(
        [*COMMAND, "run"], cwd=folder, env=ENVIRONMENT, start_new_session=True, **silent
    )


def wait_for(run, folder, log, since):
    """Until this attempt has started a job, and the chosen job has been reached."""
    logs = folder / "results" / "logs"
    while run.poll() is None:
        try:
            if (logs / log).exists() and any(
                p.stat().st_mtime > since for p in logs.rglob("*.log")
            ):
                return
        except FileNotFoundError:  # Snakemake removes a log before it reruns the job.
            continue
        time.sleep(0.05)


def test_a_run_killed_again_and_again_ends_with_the_same_scores(finished, tmp_path):
    folder, count, killed = configure(tmp_path), int(os.environ.get("VIDGRAPH_TEST_KILLS", 4)), 0
    for log, seconds in moments(finished, count):
        since, run = time.time(), start(folder)
        wait_for(run, folder, log, since)
        time.sleep(seconds)
        if run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL)
            killed += 1
        assert run.wait() in (0, -signal.SIGKILL), log
    print(f"killed {killed} times")
    assert killed >= count * 0.75

    vidgraph(folder, "run")
    assert scores(folder) == scores(finished)
    for weights in (finished / "results/shapes/models").glob("*/*/model.safetensors"):
        assert (folder / weights.relative_to(finished)).read_bytes() == weights.read_bytes()
    assert not list(folder.rglob(".unfinished-*"))


def test_a_live_runs_lock_is_left_alone(tmp_path):
    folder, since = configure(tmp_path), time.time()
    run = start(folder)
    try:
        wait_for(run, folder, "generate/shapes.log", since)
        locks = sorted((folder / ".snakemake/locks").iterdir())
        assert "Another run is active" in vidgraph(folder, "run", fails=True).stderr
        assert locks and sorted((folder / ".snakemake/locks").iterdir()) == locks
    finally:
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()
