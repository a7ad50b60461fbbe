"""Runs the real command in a folder, as a user would."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from vidgraph.settings.fields import merge

CLONE = Path(__file__).parents[2]
TINY = Path(__file__).with_name("tiny.yaml")
COMMAND = [sys.executable, "-m", "vidgraph"]
_CACHE = tempfile.TemporaryDirectory()  # Made-up networks stay out of the user's cache.
ENVIRONMENT = {"VIDGRAPH_ENVIRONMENT": sys.prefix, **os.environ} | {
    "PYTHONPATH": str(CLONE / "src"),
    "VIDGRAPH_CACHE": _CACHE.name,
}


def vidgraph(folder, *words, **options):
    return call(folder, *COMMAND, *words, **options)


def snakemake(folder, *words, **options):
    return call(folder, sys.executable, "-m", "snakemake", *words, **options)


def call(folder, *command, fails=False, env=None):
    environment = {k: str(v) for k, v in (ENVIRONMENT | (env or {})).items() if v is not None}
    done = subprocess.run(
        [*map(str, command)], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert (done.returncode != 0) == fails, done.stderr[-6000:]
    assert "Traceback" not in done.stdout + done.stderr, done.stderr[-6000:]
    return done


def configure(folder, **changes):
    """Changes the folder's config, which starts as the tiny one."""
    path = folder / "config.yaml"
    current = yaml.safe_load((path if path.exists() else TINY).read_text())
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(merge(current, changes), sort_keys=False))
    return folder


def job_counts(output):
    """Rule -> jobs, from the table that Snakemake prints."""
    table = output.partition("Job stats:")[2].partition("\n\n")[0]
    counts = {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.M)}
    assert counts or "Nothing to be done" in output, output
    return {rule: count for rule, count in counts.items() if rule not in ("all", "total")}


def work(folder, *words, **options):
    """Runs, and counts the costly work by the log's phrases."""
    return work_in(vidgraph(folder, "run", *words, **options).stderr)


def work_in(log):
    found = Counter()
    for rule, clips in re.findall(
        r"\[(\w+)/\S+ (?:Sampling|Extracting|Importing|.* regions of) (\d+)", log
    ):
        found[rule] += int(clips)
    jobs = set(re.findall(r"\[((?:fit|train_\w+)/\S+)\] (?:epoch|step) \d", log))
    found.update(job.partition("/")[0] for job in jobs)
    return dict(+found)


def manuals_class():
    pages = (page.read_text() for page in (CLONE / "docs").rglob("*.md"))
    [code] = (
        c
        for page in pages
        for c in re.findall(r"```python\n(import torch\n.*?)```", page, re.S)
        if "MeanLSTM" in c
    )
    return code


def planned(folder, *words, **options):
    done = vidgraph(folder, "run", *words, "--dry-run", **options)
    return job_counts(done.stdout + done.stderr)


def scores(folder):
    return (folder / "results" / "scores.csv").read_text()
