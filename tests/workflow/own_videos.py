"""A small project of a user's own videos, with local networks."""

from tests.features.extractors.made_up import save_timm
from tests.video.numbered import encode
from tests.workflow.projects import configure

SPLITS = {"001": "train", "NA": "train", "-4ws_5_15": "val", "l'été 2": "test"}
IN_SUBFOLDER = ("far1", "far2")
SPLITS |= dict.fromkeys(IN_SUBFOLDER, "train")
MODEL = "results/own/models/baseline/seed0"


def write_project(folder):
    (folder / "videos/far").mkdir(parents=True)
    for number, name in enumerate(SPLITS):
        place = "videos/far" if name in IN_SUBFOLDER else "videos"
        encode(folder / place / f"{name}.mp4", frames=20 + number)
    rows = [f"{name};a bar moves;{split}" for name, split in SPLITS.items()]
    (folder / "captions.csv").write_text("\n".join(["Video;Caption;Split", *rows, ""]), "utf-8")
    save_timm(folder / "resnet")
    return configure(
        folder,
        datasets=["own"],
        run=["baseline"],
        data={"kind": "table"},
        sampling={"frames": 2},
        appearance={"extractor": "timm", "model": "resnet"},
        motion={"extractor": "inflated", "model": "resnet", "frames": 2, "size": 32},
    )


def add(folder, name, split="train"):
    with (folder / "captions.csv").open("a") as table:
        table.write(f"{name};a bar moves;{split}\n")
    return folder / "videos" / f"{name}.mp4"
