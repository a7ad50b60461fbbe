import errno
import json
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.training.small_run import DLSG, HAST, small_data, train
from vidgraph.errors import VidgraphError
from vidgraph.models.card import History, ModelCard, weights_file
from vidgraph.models.interface import Captioner
from vidgraph.training import checkpoints, fit, supervised
from vidgraph.weights.files import load_weights


@pytest.fixture(autouse=True)
def run_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "vidgraph")


def interrupt(patch, step, action):
    """Calls `action` just before that step."""
    seed_step = fit.Training._seed_step

    def interrupted(training):
        if training.progress.step == step:
            action(training)
        seed_step(training)

    patch.setattr(fit.Training, "_seed_step", interrupted)


def die(_):
    raise KeyboardInterrupt


def same_files(first, second):
    names = (weights_file(first).name, "history.json")
    return all((first / name).read_bytes() == (second / name).read_bytes() for name in names)


@pytest.mark.parametrize("family", [DLSG, HAST])
@pytest.mark.parametrize(("seconds", "resumed"), [(0, 7), (300, 5)])
def test_a_killed_training_ends_as_an_unbroken_one(monkeypatch, caplog, family, seconds, resumed):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 7, die)
        train("broken", family, seconds=seconds)
    assert same_files(train("broken", family), train("whole", family))
    assert f"resumed at step {resumed}" in caplog.text


def test_sigterm_saves_the_step_that_it_interrupts(monkeypatch, caplog):
    with monkeypatch.context() as patch, pytest.raises(VidgraphError, match="SIGTERM at step 8"):
        interrupt(patch, 7, lambda _: os.kill(os.getpid(), signal.SIGTERM))
        train("broken", DLSG)
    assert same_files(train("broken", DLSG), train("whole", DLSG))
    assert "resumed at step 8" in caplog.text


@pytest.mark.parametrize("change", ["settings", "damage"])
def test_a_checkpoint_of_another_training_is_never_resumed(monkeypatch, caplog, change):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 7, die)
        train("broken")
    if change == "damage":
        os.truncate(Path("checkpoints/broken") / checkpoints.CHECKPOINT_FILE, 4000)
    train("broken", key="other" if change == "settings" else "same")
    assert "starting afresh" in caplog.text and "resumed" not in caplog.text


def test_a_nan_loss_is_an_error_and_reaches_no_file(monkeypatch):
    def poison(training):
        for weight in training.model.parameters():
            weight.data.fill_(torch.nan)

    interrupt(monkeypatch, 7, poison)
    with pytest.raises(VidgraphError, match="loss became nan.*learning_rate"):
        train("model", {"train": {"teacher_floor": 1}}, seconds=0)
    assert not Path("model").exists()
    with checkpoints.safe_open(next(Path("checkpoints/model").iterdir()), "pt") as file:
        assert all(file.get_tensor(name).isfinite().all() for name in file.keys())  # noqa: SIM118


def test_a_full_disk_is_named_and_leaves_no_checkpoint(monkeypatch):
    def half_write(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(checkpoints, "save_file", half_write)
    with pytest.raises(VidgraphError, match="checkpoint.safetensors: the disk or your quota"):
        train("model")
    assert not list(Path("checkpoints/model").iterdir())


def test_the_epoch_with_the_best_validation_cider_is_kept(monkeypatch):
    ciders = iter([10.0, 30.0, 20.0, 10.0, 30.0])
    monkeypatch.setattr(fit, "quick_cider", lambda *_: next(ciders))
    three, two = train("three"), train("two", {"train": {"epochs": 2}})
    assert History.load(three).best_epoch == 2
    assert (three / "model.safetensors").read_bytes() == (two / "model.safetensors").read_bytes()


def test_fine_tuning_keeps_the_weights_and_adds_the_new_words():
    first = train("first", DLSG)
    second = train(
        "second",
        {"train": {"start_from": str(first), "learning_rate": 0}},
        data=small_data(("dog", "horse")),
    )

    old, new = (ModelCard.load(folder).details["vocabulary"] for folder in (first, second))
    assert new == [*old, "horse"]
    before, after = load_weights(first), load_weights(second)
    assert all(torch.equal(after[name][: len(value)], value) for name, value in before.items())


def test_fine_tuning_keeps_the_equations_that_the_weights_were_trained_in(caplog):
    first = train("first", DLSG, {"model": {"normalise_regions": False, "scale_aggregation": True}})
    asked = {"normalise_regions": True, "scale_aggregation": False}
    second = train("second", {"model": asked, "train": {"start_from": str(first)}})
    assert ModelCard.load(second).recipe.model == ModelCard.load(first).recipe.model
    assert "`scale_aggregation: true`, which this model keeps" in caplog.text


def test_fine_tuning_keeps_no_equation_that_the_first_model_lacks(caplog):
    first = train("first", DLSG, {"model": {"conditional_graph": False}})
    with pytest.raises(VidgraphError):
        train("second", {"model": {"normalise_regions": True}, "train": {"start_from": str(first)}})
    assert "keeps" not in caplog.text


@pytest.mark.parametrize(("scaled", "version"), [(True, 2), (False, 3)])
def test_a_card_has_the_first_version_that_can_read_it(scaled, version):
    folder = train("model", DLSG, {"model": {"scale_aggregation": scaled}})
    assert json.loads((folder / "model.json").read_text())["version"] == version


def test_fine_tuning_says_what_new_classes_start_afresh(caplog):
    first = train("first", HAST)
    second = train(
        "second", HAST, {"train": {"start_from": str(first)}}, data=small_data(("dog", "horse"))
    )
    assert ModelCard.load(second).details["classes"] == ["dog", "horse"]
    assert "new object classes" in caplog.text


def test_fine_tuning_refuses_a_model_of_another_shape():
    start = {"train": {"start_from": str(train("first"))}, "model": {"hidden_width": 6}}
    with pytest.raises(VidgraphError, match="other layers or feature widths"):
        train("second", start)


@pytest.mark.slow
def test_training_imports_without_the_video_and_workflow_libraries():
    blocked = "import sys; sys.modules.update(dict.fromkeys(sys.argv[1:]))"
    code = f"{blocked}; import vidgraph.training.fit, vidgraph.models.hast.model"
    paths = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", code, "detectron2", "decord", "av", "snakemake"]
    assert subprocess.run(command, env=paths).returncode == 0


def test_added_epochs_stretch_the_schedule_and_are_seldom_validated(monkeypatch):
    epochs, rate = [], supervised.learning_rate
    monkeypatch.setattr(supervised, "learning_rate", lambda t, e: epochs.append(e) or rate(t, e))
    history = History.load(
        train("out", {"train": {"epochs": 2, "batch_size": 99, "min_steps": 60}})
    )
    assert epochs == [0] * 30 + [1] * 30
    assert [one.epoch for one in history.epochs if one.cider is not None] == [*range(3, 61, 3)]


def test_validation_halves_its_batch_when_memory_runs_out(monkeypatch):
    generate, sizes = Captioner.generate_captions, []

    def one_clip_fits(model, clips, decode):
        sizes.append(len(clips.appearance))
        if sizes[-1] > 1:
            raise torch.OutOfMemoryError
        return generate(model, clips, decode)

    roomy = train("roomy")
    monkeypatch.setattr(Captioner, "generate_captions", one_clip_fits)
    assert same_files(train("tight"), roomy)
    assert sizes == [2] + [1] * 6  # It is not tried again in later epochs.


@pytest.mark.parametrize(
    ("accumulate", "cure"),
    [(1, "2 clips. Raise `train.accumulate` from 1"), (2, "one clip. Lower `sampling.frames`")],
)
def test_out_of_memory_advises_accumulation_only_where_it_helps(monkeypatch, accumulate, cure):
    def allocate(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(supervised.Objective, "sums", allocate)
    with pytest.raises(VidgraphError, match=cure):
        train("tight", {"train": {"clips_per_step": 2, "accumulate": accumulate}})
