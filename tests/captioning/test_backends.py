"""A backend serves `caption` and `predict` alike, and needs no torch."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.captioning.scripted import Colours, film, say_colours
from vidgraph.bundle import PACKAGE
from vidgraph.cache.store import Store
from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.backends import pretrained
from vidgraph.captioning.backends.base import FRAMES, BackendOptions
from vidgraph.captioning.backends.predict import predict_splits
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.models.data import Data
from vidgraph.models.vlm import DEFAULT_PROMPT
from vidgraph.video.shards import decode_shard, sample_shard

pytestmark = pytest.mark.usefixtures("workplace")


def test_the_guides_backend_of_one_file_and_one_line_fills_a_folder_without_torch():
    guide = (PACKAGE.parents[1] / "CONTRIBUTING.md").read_text().partition("## A backend")[2]
    code, line = re.findall(r"```\w*\n(.*?)```", guide, re.S)[:2]
    package = shutil.copytree(PACKAGE, Path("copy/src/vidgraph")) / "captioning/backends"
    (package / "light.py").write_text(code)
    table = (package / "__init__.py").read_text()
    (package / "__init__.py").write_text(table.replace("BACKENDS = [\n", f"BACKENDS = [\n{line}"))
    film("in/a.mp4", ("black", 1), ("white", 1))
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "h5py", "safetensors", "huggingface_hub"]))
from vidgraph.cli.main import main
sys.exit(main("caption in --model light --scenes --out out --format txt".split()))
"""
    environment = os.environ | {"PYTHONPATH": str(Path("copy/src").absolute())}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert Path("out/a.txt").read_text() == "It is dark.\nIt is light.\n"


def test_the_same_backend_predicts_a_runs_splits_from_its_stored_frames(monkeypatch):
    say_colours(monkeypatch)
    files = {"v": str(film("in/v.mp4", ("red", 1), ("lime", 1), ("blue", 1)))}
    splits = ("val", "test", "test")
    clips = [Clip(str(n), "v", split, (), n, n + 1) for n, split in enumerate(splits)]
    backend = Colours(BackendOptions())
    decode_shard(files, Path("index.h5"), 60)
    sample_shard(files, clips, Path("index.h5"), Path("frames.h5"), *backend.sampling(), 60)

    data = Data(Corpus(tuple(clips), ""), {FRAMES: Store([Path("frames.h5")])})
    said = predict_splits(backend, data, explain=False)

    colours = {s: {c: p.caption.split()[1] for c, p in own.items()} for s, own in said.items()}
    assert colours == {"val": {"0": "red"}, "test": {"1": "green", "2": "blue"}}


def test_a_key_holds_the_frames_that_this_machine_would_use(tiny_models, monkeypatch):
    def key(**options):
        return VideoCaptioner(tiny_models.captioner, lazy=True, **options).clip_key(0, 1)

    on_cpu = key()
    assert on_cpu == key(frames=2) == key(prompt=DEFAULT_PROMPT) != key(frames=8)
    monkeypatch.setattr(pretrained, "uses_cuda", lambda device: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert key() == key(frames=8) and key(frames=2) == on_cpu
