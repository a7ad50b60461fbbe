import os
import shutil

import pytest

from tests.workflow.projects import configure, planned, vidgraph, work

pytestmark = pytest.mark.workflow
SHOWING = {"score", "scores_csv", "ranking", "table", "figure", "page"}
SHOWING |= {"input_importance", "inputs_table"}


def test_a_second_run_does_nothing_even_when_moved_or_on_another_device(project):
    with (project / "config.yaml").open("a") as config:
        config.write("# a comment\ndevice: cuda\ndecode_timeout: 5\n")
    assert planned(project) == {}


def test_deleting_a_table_rebuilds_only_it(project):
    def times():
        files = (project / "results").glob("[tfs]*/**/[!.]*")
        return {path: path.stat().st_mtime_ns for path in files if path.is_file()}

    table = project / "results/tables/dlsg-table2.md"
    text, before = table.read_text(), times()
    table.unlink()
    vidgraph(project, "run")
    assert table.read_text() == text
    assert {
        path.name.partition(".")[0] for path, time in times().items() if time != before[path]
    } == {table.stem}


def test_a_new_beam_size_does_not_retrain(project):
    jobs = planned(configure(project, dlsg={"decode": {"beam_size": 2}}))
    assert {k: v for k, v in jobs.items() if k not in SHOWING} == {"model": 1, "predict": 1}


def test_a_changed_setting_is_noticed_without_snakemakes_records(project):
    shutil.rmtree(project / ".snakemake")
    assert planned(project) == {}
    jobs = planned(configure(project, hast={"train": {"epochs": 3}}))
    assert {k: v for k, v in jobs.items() if k not in SHOWING} == {
        "fit": 1,
        "model": 1,
        "predict": 1,
    }


def test_deleted_folders_come_back_without_work(project, finished):
    for folder in ("models", "trained", "networks/motion", "stores/regions"):
        shutil.rmtree(project / "results/shapes" / folder)
    assert work(project, "train") == {}
    weights = "results/shapes/models/d-lsg/seed0/model.safetensors"
    assert (project / weights).read_bytes() == (finished / weights).read_bytes()


def test_new_shards_need_no_frames_even_for_networks_that_the_run_trains(project):
    vidgraph(project, "clean", "frames")
    assert work(configure(project, keep_frames=False, shards=2), "train") == {}


def test_a_truncated_store_is_named_and_its_cure_works(project):
    store = project / "results/shapes/stores/motion/000.h5"
    whole, status = store.read_bytes(), store.stat()
    os.truncate(store, len(whole) // 2)
    os.utime(store, ns=(status.st_atime_ns, status.st_mtime_ns))
    target = "results/shapes/models/baseline/seed0"
    message = vidgraph(project, "run", target, fails=True).stderr
    assert "motion/000.h5 is missing, truncated or damaged" in message
    assert not (project / target).exists()

    store.unlink()
    vidgraph(project, "run", store.relative_to(project))
    assert store.read_bytes() == whole


def test_a_mistyped_key_stops_the_run_before_any_job(tmp_path):
    configure(tmp_path, dlsg={"decode": {"beam_sise": 2}})
    message = vidgraph(tmp_path, "run", fails=True).stderr
    assert "config.yaml, line" in message and "closest: beam_size" in message
    assert not (tmp_path / "results").exists()
