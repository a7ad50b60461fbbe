import errno
import logging
import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch

from tests.training.small_run import DLSG, HAST, LAYOUT, fit, write_run
from vidgraph.errors import VidgraphError
from vidgraph.models.card import History, ModelCard
from vidgraph.models.inference import load_weights
from vidgraph.stamps import Stamp
from vidgraph.training import checkpoints, loop


@pytest.fixture(autouse=True)
def run_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "vidgraph")
    write_run()


def interrupt(patch, step, action):
    """Calls `action` just before that step."""
    seed_step = loop.Training._seed_step

    def interrupted(training):
        if training.progress.step == step:
            action(training)
        seed_step(training)

    patch.setattr(loop.Training, "_seed_step", interrupted)


def die(_):
    raise KeyboardInterrupt


def same_files(first, second):
    names = ("model.safetensors", "history.json")
    return all((first / name).read_bytes() == (second / name).read_bytes() for name in names)


@pytest.mark.parametrize("family", [DLSG, HAST])
@pytest.mark.parametrize(("seconds", "resumed"), [(0, 7), (300, 5)])
def test_a_killed_training_ends_as_an_unbroken_one(monkeypatch, caplog, family, seconds, resumed):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 7, die)
        fit("broken", family, checkpoint_seconds=seconds)
    assert same_files(fit("broken", family), fit("whole", family))
    assert f"resumed at step {resumed}" in caplog.text


def test_sigterm_saves_the_step_that_it_interrupts(monkeypatch, caplog):
    with monkeypatch.context() as patch, pytest.raises(VidgraphError, match="SIGTERM at step 8"):
        interrupt(patch, 7, lambda _: os.kill(os.getpid(), signal.SIGTERM))
        fit("broken", DLSG)
    assert same_files(fit("broken", DLSG), fit("whole", DLSG))
    assert "resumed at step 8" in caplog.text


@pytest.mark.parametrize("change", ["settings", "data", "damage"])
def test_a_checkpoint_of_another_training_is_never_resumed(monkeypatch, caplog, change):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 7, die)
        fit("broken")
    if change == "data":
        write_run(("dog", "cow"))
    if change == "damage":
        os.truncate(LAYOUT.checkpoints("broken", 0) / checkpoints.CHECKPOINT_FILE, 4000)
    fit("broken", identity="other" if change == "settings" else "same")
    assert "starting afresh" in caplog.text and "resumed" not in caplog.text


def test_a_finished_training_is_repeated_only_if_its_model_was_deleted(caplog):
    weights = (fit("model") / "model.safetensors").read_bytes()
    for deleted in (False, True):
        caplog.clear()
        shutil.rmtree(LAYOUT.trained("model", 0))  # As Snakemake does before a rerun.
        if deleted:
            Stamp("model/small/model/seed0").record("made once")
        assert (fit("model") / "model.safetensors").read_bytes() == weights
        assert ("epoch 1/3" in caplog.text) == deleted


def test_a_nan_loss_is_an_error_and_reaches_no_file(monkeypatch):
    def poison(training):
        for weight in training.model.captioner.parameters():
            weight.data.fill_(torch.nan)

    interrupt(monkeypatch, 7, poison)
    with pytest.raises(VidgraphError, match="loss became nan.*learning_rate"):
        fit("model", {"train": {"teacher_floor": 1}}, checkpoint_seconds=0)
    assert not LAYOUT.trained("model", 0).exists()
    with checkpoints.safe_open(next(LAYOUT.checkpoints("model", 0).iterdir()), "pt") as file:
        assert all(file.get_tensor(name).isfinite().all() for name in file.keys())  # noqa: SIM118


def test_a_full_disk_is_named_and_leaves_no_checkpoint(monkeypatch):
    def half_write(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(checkpoints, "save_file", half_write)
    with pytest.raises(VidgraphError, match="checkpoint.safetensors: the disk or your quota"):
        fit("model")
    assert not list(LAYOUT.checkpoints("model", 0).iterdir())


def test_the_epoch_with_the_best_validation_cider_is_kept(monkeypatch):
    ciders = iter([10.0, 30.0, 20.0, 10.0, 30.0])
    monkeypatch.setattr(loop, "quick_cider", lambda *_: next(ciders))
    three, two = fit("three"), fit("two", {"train": {"epochs": 2}})
    assert History.load(three).best_epoch == 2
    assert (three / "model.safetensors").read_bytes() == (two / "model.safetensors").read_bytes()


def test_fine_tuning_keeps_the_weights_and_adds_the_new_words():
    first = fit("first", DLSG)
    write_run(("dog", "horse"))
    second = fit("second", {"train": {"start_from": str(first), "learning_rate": 0}})

    old, new = ModelCard.load(first).vocabulary.words, ModelCard.load(second).vocabulary.words
    assert new == (*old, "horse")
    before, after = load_weights(first), load_weights(second)
    assert all(torch.equal(after[name][: len(value)], value) for name, value in before.items())


def test_fine_tuning_says_what_new_classes_start_afresh(caplog):
    first = fit("first", HAST)
    write_run(("dog", "horse"))
    second = fit("second", HAST, {"train": {"start_from": str(first)}})
    assert ModelCard.load(second).classes == ("dog", "horse")
    assert "new object classes" in caplog.text


def test_fine_tuning_refuses_a_model_of_another_shape():
    start = {"train": {"start_from": str(fit("first"))}, "model": {"hidden_width": 6}}
    with pytest.raises(VidgraphError, match="other layers or feature widths"):
        fit("second", start)


def test_training_imports_without_the_video_and_workflow_libraries():
    blocked = "import sys; sys.modules.update(dict.fromkeys(sys.argv[1:]))"
    code = f"{blocked}; import vidgraph.stages.train, vidgraph.models.hast.model"
    paths = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", code, "detectron2", "decord", "av", "snakemake"]
    assert subprocess.run(command, env=paths).returncode == 0
