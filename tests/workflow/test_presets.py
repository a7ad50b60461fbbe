"""The presets plan their whole DAG from the real annotations, with stand-ins for the rest."""

import json
import shutil

import pytest

from tests.corpus.samples import read_annotations
from tests.workflow.projects import planned, vidgraph

pytestmark = pytest.mark.workflow


def stand_in_data(shared, folder):
    sources = {"msvd": "msvd/captions", "msrvtt": "msrvtt", "activitynet": "activitynet"}
    for name, source in sources.items():
        captions, videos = folder / "data" / name / "captions", folder / "data" / name / "videos"
        shutil.copytree(shared / "data" / source, captions, ignore=shutil.ignore_patterns("videos"))
        if name == "activitynet":
            # The real boxes for training are not among the shared files.
            boxes = captions / "anet_entities_cleaned_class_thresh50_trainval.json"
            boxes.write_text(json.dumps(one_box(captions)))
        videos.mkdir()
        for video in {clip.video for clip in read_annotations(captions, name).clips}:
            (videos / f"{video}.mp4").touch()
    (folder / "data/visual-genome").mkdir()
    (folder / "data/visual-genome/relationships.json").write_text("[]")


def one_box(captions):
    video, known = next(iter(json.loads((captions / "train.json").read_text()).items()))
    skeleton = next(captions.glob("*test_skeleton.json"))
    segment = {
        "timestamps": known["timestamps"][0],
        "tokens": ["a", "man"],
        "process_bnd_box": [[0, 0, 9, 9]],
        "frame_ind": [0],
        "crowds": [0],
        "process_clss": [["man"]],
        "process_idx": [[1]],
    }
    annotations = {video: {"duration": known["duration"], "segments": {"0": segment}}}
    return {"vocab": json.loads(skeleton.read_text())["vocab"], "annotations": annotations}


def test_the_papers_presets_plan_every_job(shared, tmp_path):
    stand_in_data(shared, tmp_path)
    vidgraph(tmp_path, "init", ".", "--preset", "paper")

    jobs = planned(tmp_path)

    # Three seeds of 9 distinct variants on MSVD and on MSR-VTT, and of 13 on ActivityNet.
    assert jobs["fit"] == 3 * (9 + 9 + 13)
    assert (jobs["table"], jobs["figure"], jobs["submission"]) == (5, 3, 39)
    assert jobs["regions"] == 16 + 64 + 128
    for preset in ("msvd", "msrvtt"):
        jobs = planned(tmp_path, "--config", f"preset={preset}")
        assert (jobs["fit"], jobs["table"], jobs["figure"]) == (27, 2, 2)

    data = [
        "data.kind=msrvtt",
        *(f"data.{key}=data/msrvtt/{key}" for key in ("captions", "videos")),
    ]
    jobs = planned(tmp_path, "--config", "preset=finetune", *data)
    assert (jobs["fit"], jobs["tokens"], jobs["predict"]) == (1, 2, 2) and "regions" not in jobs
