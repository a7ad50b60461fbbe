"""The adapter, which alone knows Snakemake's internals."""

import re
import sys

import pytest

from tests.workflow.projects import call
from vidgraph.bundle import BUNDLE, PACKAGE

ADAPTER = PACKAGE / "workflow/adapter.py"
# Two public attributes are needed where the package may not be importable.
INTERNAL = re.compile(
    r"""^\s*(?:from|import)\ snakemake\b(?!\.utils\ import\ min_version$)
    | (?<![\w.])(?:self\._?)?workflow\.(?!current_basedir|default_target)\w+
    | \b(?:rules?|proxy)\._\w+ | \.dag\b | snakemake\.logging""",
    re.M | re.X,
)
SLEEPERS = """
from vidgraph.workflow.adapter import Snakemake
Snakemake(workflow)
rule all:
    input: expand("{number}.txt", number=range(4))
rule sleep:
    output: touch("{number}.txt")
    shell: "sleep {config[seconds]}"
"""


def scheduling_rounds(folder, seconds, *options):
    (folder / "Snakefile").write_text(SLEEPERS)
    command = ["timeout", 300, sys.executable, "-m", "vidgraph.workflow.start", "--verbose"]
    options += ("--cores", 1, "--scheduler", "greedy", "--config", f"seconds={seconds}")
    log = call(folder, *command, *options).stderr
    assert len([*folder.glob("*.txt")]) == 4
    return log.count("Ready jobs:")


@pytest.mark.workflow
def test_the_scheduler_wakes_only_when_a_job_ends(tmp_path):
    assert scheduling_rounds(tmp_path, 0.5) == 5


@pytest.mark.workflow
def test_jobs_that_the_rate_limit_holds_back_still_start(tmp_path):
    assert scheduling_rounds(tmp_path, 0, "--max-jobs-per-timespan", "1/1s") >= 5


def test_no_file_but_the_adapter_reaches_into_snakemake():
    rules = [BUNDLE / "Snakefile", *BUNDLE.glob("workflow/rules/*.smk")]
    found = {file: INTERNAL.findall(file.read_text()) for file in [*PACKAGE.rglob("*.py"), *rules]}
    assert len(found.pop(ADAPTER)) > 10 and len(rules) > 5
    assert {file: uses for file, uses in found.items() if uses} == {}
