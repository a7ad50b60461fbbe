"""What people who know Snakemake try, and machines that are not as they should be."""

import os
import signal
import subprocess
import zipfile

import pytest
import yaml

from tests.workflow.projects import (
    CLONE,
    COMMAND,
    ENVIRONMENT,
    TINY,
    call,
    configure,
    job_counts,
    planned,
    snakemake,
    vidgraph,
)
from vidgraph.corpus.types import Corpus

pytestmark = pytest.mark.workflow
CORPUS = "results/shapes/corpus.json"


def test_snakemakes_report_holds_the_tables_and_figures(project):
    vidgraph(project, "run", "--report", "report.zip")
    names = {name.rpartition("/")[2] for name in zipfile.ZipFile(project / "report.zip").namelist()}
    assert {"dlsg-table2.csv", "hast-figure2.png"} <= names


def test_plain_snakemake_runs_a_new_project_with_or_without_the_package(tmp_path):
    vidgraph(tmp_path, "init", ".")
    configure(tmp_path, shapes={"train": 2, "val": 1, "test": 1})
    snakemake(tmp_path, CORPUS)
    assert len(Corpus.load(tmp_path / CORPUS).clips) == 4
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden/vidgraph.py").write_text("raise ImportError")
    done = snakemake(tmp_path, "--dry-run", env={"PYTHONPATH": tmp_path / "hidden"})
    assert job_counts(done.stdout + done.stderr)["table"] == 5


def test_modules_take_their_own_config_and_prefix(tmp_path):
    lines = []
    for name, clips in (("few", 2), ("more", 3)):
        config = yaml.safe_load(TINY.read_text()) | {
            "shapes": {"train": clips, "val": 1, "test": 1}
        }
        lines += [f"module {name}:", f'    snakefile: "{CLONE}/Snakefile"', f'    prefix: "{name}"']
        lines += [f"    config: {config}", f"use rule * from {name} as {name}_*"]
    (tmp_path / "Snakefile").write_text("\n".join(lines) + "\n")
    targets = [f"{name}/results/shapes/usable.json" for name in ("few", "more")]

    snakemake(tmp_path, "--cores", "2", *targets)

    assert [len(Corpus.load(tmp_path / target).clips) for target in targets] == [4, 5]
    assert not (tmp_path / "results").exists()
    assert "Nothing to be done" in snakemake(tmp_path, "--cores", "2", *targets).stderr
    done = snakemake(tmp_path, "--dry-run", "few_tables")
    assert job_counts(done.stdout + done.stderr)["few_fit"] == 2


def test_dotted_overrides_work_and_a_bad_one_is_not_blamed_on_the_file(tmp_path):
    configure(tmp_path)
    vidgraph(tmp_path, "run", CORPUS, "--config", "shapes.train=3", "shapes.val=1")
    assert len(Corpus.load(tmp_path / CORPUS).clips) == 3 + 1 + 4
    new = ["variants.mine.extends=lsg", "variants.mine.train.epochs=2"]
    assert planned(tmp_path, "train", "--config", *new)["fit"] == 3
    for entry, words in [
        ("sampling.frames=many", "not a whole number"),
        ("seeds=0", "too small"),
        ("sampling.frams=8", "closest: frames"),
        ("seeds", "not KEY=VALUE"),
    ]:
        message = vidgraph(tmp_path, "run", "--config", entry, fails=True).stderr.splitlines()[-1]
        assert message.startswith("--config") and words in message


def test_a_config_file_of_merges_that_double_is_read_at_once(tmp_path):
    lines = ["variants:", "  v0: &v0 {extends: lsg}"]
    lines += [f"  v{n}: &v{n} {{<<: [*v{n - 1}, *v{n - 1}]}}" for n in range(1, 41)]
    (tmp_path / "more.yaml").write_text("\n".join(lines))
    assert planned(configure(tmp_path), "train", "--configfile", "more.yaml")["model"] == 2 + 41


def test_hundreds_of_variants_fit_no_command_line_and_need_not(project):
    names = [f"a-variant-with-quite-a-long-name-{number}" for number in range(250)]
    vidgraph(configure(project, variants={n: {"extends": "d-lsg"} for n in names}), "run", "tables")
    assert (project / "results/.jobs/table/dlsg-table2.request").stat().st_size > 128 << 10
    assert names[-1] in (project / "results/tables/dlsg-table2.md").read_text()


def test_ctrl_c_is_called_an_interruption(trained):
    configure(trained, dlsg={"train": {"epochs": 100_000}})
    run = subprocess.Popen(
        [*COMMAND, "run", "train"],
        cwd=trained,
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert any("epoch 2/" in line for line in run.stderr)
    os.killpg(run.pid, signal.SIGINT)
    ending = run.stderr.read()
    assert run.wait() and "Interrupted. Finished work is kept" in ending
    assert "memory" not in ending and "Traceback" not in ending
    assert "checkpoints/baseline/seed0" in vidgraph(trained, "clean").stdout


def test_a_home_that_cant_be_written_gives_a_result_or_names_the_cure(tmp_path):
    home = {"HOME": "/proc/no-home", "XDG_CACHE_HOME": None, "VIDGRAPH_CACHE": None}
    vidgraph(configure(tmp_path), "run", CORPUS, env=home)
    done = vidgraph(tmp_path, "run", env=home | {"VIDGRAPH_ENVIRONMENT": None}, fails=True)
    assert "Set VIDGRAPH_CACHE" in done.stderr


def test_a_disk_that_is_full_at_the_start_is_named(tmp_path):
    if os.geteuid() or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs leave to mount a small disk")
    script = 'mount -t tmpfs -o size=64k none "$PWD" && cd "$PWD" && cp "$0" config.yaml'
    script += '; cat /dev/zero > filler 2> /dev/null; "$@"'
    done = call(
        tmp_path, "unshare", "--mount", "bash", "-c", script, TINY, *COMMAND, "run", fails=True
    )
    assert "the disk or your quota is full" in done.stderr
