"""The `finetune` preset, on a tiny random model. test_manual.py fine-tunes one."""

import pytest

from tests.features.extractors.made_up import save_timm
from tests.tiny_models import save_tiny
from tests.video.numbered import encode
from tests.workflow.projects import configure, planned, vidgraph, work
from vidgraph.cache.store import Store

pytestmark = pytest.mark.workflow
SAID = ("A Dog!", "Two CATS.")


def write_project(folder, splits):
    vidgraph(folder.parent, "init", folder, "--preset", "finetune")
    (folder / "videos").mkdir()
    for number in range(len(splits)):
        encode(folder / f"videos/{number}.mp4", frames=1 + 10 * number)
    rows = [f"{number},{SAID[number % 2]},{split}" for number, split in enumerate(splits)]
    (folder / "captions.csv").write_text("\n".join(["video,caption,split", *rows]))
    save_tiny("smolvlm", folder / "base")
    small = {"shards": 1, "scores": {"resamples": 20}, "compute": {"mixed_precision": False}}
    return configure(folder, tokens={"model": "base"}, **small)


def test_the_untrained_model_is_scored_with_no_fit_and_no_training_split(tmp_path):
    project = write_project(tmp_path / "project", ["test"] * 2)
    assert "split train or val" in vidgraph(project, "run", "-n", fails=True).stderr
    jobs = planned(configure(project, run=["vlm-zero-shot"], seeds=3))
    assert "fit" not in jobs and jobs["predict"] == 1

    vidgraph(project, "run")

    assert "there is no training split" in (project / "results/tables/vlm.md").read_text()
    assert "vlm-zero-shot" in (project / "results/scores.csv").read_text()
    assert "takes two validation videos" in (project / "results/tables/inputs.md").read_text()


def test_frame_windows_are_sampled_only_once_something_reads_them(tmp_path):
    project = write_project(tmp_path / "project", ["train", "val", "test"])
    save_timm(project / "resnet")
    motion = {"extractor": "inflated", "model": "resnet", "frames": 2, "size": 32}
    configure(project, motion=motion, appearance={"extractor": "timm", "model": "resnet"})
    stores = "results/own-videos/stores"
    tokens = f"{stores}/tokens/000.h5"

    assert work(project, tokens) == {"sample": 3, "tokens": 3}
    frames = Store([project / stores / "frames/000.h5"])
    assert [frames.shape("2", use)[0] for use in ("frames", "rows", "runs")] == [2, 0, 0]

    assert work(project, f"{stores}/motion/000.h5") == {"sample_in_full": 3, "motion": 3}
    assert work(configure(project, also_run=["baseline"]), tokens) == {}
    assert Store([project / stores / "frames/000.h5"]).shape("2", "runs") == (2, 2)
    assert planned(configure(project, also_run=[]), tokens) == {}
