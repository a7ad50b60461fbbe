"""Projects of the released versions go on with no work repeated. make_trees.py describes them."""

import re
import shutil

import pytest

from tests.migrate.unpacking import captions, listing, unpack, weights
from tests.runtime.test_file_hashes import edit_in_place
from tests.workflow.projects import job_counts, planned, vidgraph, work, work_in
from vidgraph.captioning.backends.trained import folder_hash
from vidgraph.models.card import ModelCard

pytestmark = pytest.mark.workflow


def go_on(folder, *targets):
    """Checks the first run after an upgrade and the dry run before it, and returns the log."""
    said, trained = captions(folder), weights(folder)
    for path in said:
        (folder / path).unlink()
    before = listing(folder)
    dry = vidgraph(folder, "run", *targets, *said, "--dry-run")
    assert listing(folder) == before and "earlier release" in dry.stderr

    log = vidgraph(folder, "run", *targets, *said).stderr

    after = listing(folder)
    assert all(after[name] == before[name] for name in before if not name.startswith("results"))
    assert job_counts(dry.stdout + dry.stderr) == job_counts(log)
    assert said and captions(folder) == said
    assert trained and weights(folder).items() >= trained.items()
    assert "differs from what made" not in dry.stderr + log
    assert not [*folder.glob("results/*/kept/legacy/*"), *folder.glob("results/*/kept/released")]
    return log


def resumed_only(log):
    return work_in(log) == {"fit": 1} and re.search(r"fit/own/long/seed0\] resumed at step", log)


@pytest.mark.parametrize("version", ["0.1", "0.2"])
def test_generated_clips_trained_extractors_graphs_and_imports_are_kept(version, tmp_path):
    project = unpack(f"shapes-{version}", tmp_path)
    models = {folder: folder_hash(folder) for folder in project.glob("results/*/models/*/seed0")}
    assert work_in(go_on(project, "train")) == {}
    if version == "0.2":
        # The keys of a caption folder hold this hash.
        assert {folder: folder_hash(folder) for folder in models} == models
        # Its jobs need not even run, until they are given other shards.
        assert work(project, "graphs", "--config", "shards=2") == {}


def test_a_project_of_01_keeps_its_presets_until_the_user_asks_for_the_new_ones(tmp_path):
    project = unpack("own-0.1", tmp_path)

    log = go_on(project, "train")

    assert resumed_only(log) and "hast.train.learning_rate=0.002" in log
    assert "delete results/own/overrides.yaml" in log
    vidgraph(project, "clean", "released", "unused")
    again = vidgraph(project, "run", "train")
    assert "Nothing to be done" in again.stderr and "overrides.yaml" not in again.stderr
    (project / "results/own/overrides.yaml").unlink()
    assert planned(project, "train")["fit"] == 3


def test_a_project_that_02_had_partly_taken_over_is_finished(tmp_path):
    project = unpack("taken-over-0.2", tmp_path)
    assert resumed_only(go_on(project, "train"))
    assert (
        ModelCard.load(project / "results/own/models/long/seed0").recipe.train.learning_rate
        == 0.002
    )


def test_a_project_of_02_samples_nothing_but_a_video_that_is_then_edited_in_place(tmp_path):
    project = unpack("own-0.2", tmp_path)
    for frames in ("stores/frames", "kept/frames"):  # As `clean frames` does.
        shutil.move(project / "results/own" / frames, project / frames.replace("/", "-"))

    assert resumed_only(go_on(project, "train"))

    shutil.move(project / "kept-frames", project / "results/own/kept/frames")
    edit_in_place(project / "videos/raw.avi")
    done = work(project, "features", "--config", "shards=1")
    assert done == {"sample": 1, "appearance": 1, "motion": 1}
