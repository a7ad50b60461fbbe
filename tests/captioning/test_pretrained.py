"""`vidgraph caption` with no model of a run: a tiny random one, from a folder or a loopback hub."""

import json
import logging
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from tests.features.extractors.test_hub import MODEL, NEW, OLD, hub  # noqa: F401 (a fixture)
from tests.tiny_models import save_tiny
from tests.video.numbered import encode
from vidgraph.bundle import PACKAGE
from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.backends.pretrained import PretrainedBackend
from vidgraph.captioning.writers.formats import FORMATS
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError
from vidgraph.features.vlm import tokens
from vidgraph.models.smolvlm.captioner import SmolVLM
from vidgraph.models.vlm import sentences
from vidgraph.settings.extractors import TokenSettings
from vidgraph.system import devices


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    encode(folder / "clip.mp4", frames=30)
    encode(folder / "still.mp4", frames=1)
    save_tiny("smolvlm", folder / "smol", max_shard_size="60KB")
    save_tiny("qwen3_vl", folder / "qwen")
    return folder


@pytest.fixture(autouse=True)
def isolated(files, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(files)
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sentences, "SENTENCE_TOKENS", 4)
    monkeypatch.setattr(sentences, "FREE_TOKENS", 6)
    caplog.set_level(logging.INFO, "vidgraph")


@pytest.fixture
def offered(hub, files):  # noqa: F811
    hub.commits[NEW] = {file.name: file.read_bytes() for file in (files / "smol").iterdir()}
    return hub


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gets_a_caption(capfd, form):
    assert main(["caption", "clip.mp4", "--model", "smol", "--format", form]) == 0
    assert "…" in capfd.readouterr().out  # Noise has no end.


@pytest.mark.parametrize("model", ["smol", "qwen"])
def test_a_video_of_one_frame_gets_a_caption(model):
    [segment] = VideoCaptioner(model).caption("still.mp4")
    assert segment.caption


def test_the_prompt_and_the_frames_reach_the_model(monkeypatch):
    read, original = [], SmolVLM._prefill

    def noting(model, clip, instruction):
        sequence = original(model, clip, instruction)
        read.append((model.text.decode(sequence.prompt), len(clip["features"])))
        return sequence

    monkeypatch.setattr(SmolVLM, "_prefill", noting)
    options = ["--prompt", "Auf Deutsch!", "--frames", "3", "--device", "cpu"]
    main(["caption", "clip.mp4", "--model", "smol", *options])
    assert "three frames" in read[0][0] and "Auf Deutsch!" in read[0][0] and read[0][1] == 3 * 4


def test_a_download_is_announced_and_then_serves_offline_at_its_revision(
    offered, caplog, monkeypatch
):
    monkeypatch.setattr(TokenSettings, "model", MODEL)
    first = VideoCaptioner().caption("clip.mp4")
    assert f"Downloading {MODEL} (" in caplog.text and "kB, revision bbbbbbb" in caplog.text
    assert f"at revision {NEW}" in caplog.text

    offered.asked.clear()
    [main_ref] = (file for file in offered.cache.rglob("main") if file.parent.name == "refs")
    main_ref.write_text(OLD)  # As another program's download would.
    assert VideoCaptioner().caption("clip.mp4") == first and not offered.asked


@pytest.mark.parametrize("lacking", ["model-00001-*", "tokenizer*"])
def test_a_download_that_broke_off_or_took_only_the_weights_is_finished(offered, lacking):
    VideoCaptioner(MODEL)
    for file in list(offered.cache.rglob(lacking)):
        file.resolve().unlink()
    assert VideoCaptioner(MODEL).caption("clip.mp4")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("maker/modle", "neither a folder here nor a model on huggingface.co"),
        ("maker/gated", "gated model"),
        ("smoll", r"no such folder \(closest: smol\)"),
        ("smol/seed0", "no such folder"),
        ("clip.mp4", "has no model.json"),
    ],
)
def test_a_wrong_model_is_named(offered, model, words):
    with pytest.raises(VidgraphError, match=words):
        VideoCaptioner(model)


def test_no_network_is_named(offered):
    offered.shutdown()
    offered.server_close()
    with pytest.raises(VidgraphError, match="could not be fetched"):
        VideoCaptioner(MODEL)


@pytest.mark.parametrize("trusted", [False, True])
def test_a_model_with_code_of_its_own_is_refused_before_its_weights_or_code_come(offered, trusted):
    config = {"model_type": "internvl_chat", "auto_map": {"AutoModel": "evil.Model"}}
    offered.commits[NEW]["config.json"] = json.dumps(config).encode()
    with pytest.raises(VidgraphError, match="`internvl_chat` model.*never run.*--server"):
        VideoCaptioner(MODEL, trust_code=trusted)
    assert all(path.endswith("config.json") for path in offered.asked)


@pytest.mark.parametrize(
    ("file", "words"), [("model.safetensors", "damaged"), ("tokenizer.json", "can't load")]
)
def test_a_damaged_folder_is_named(tmp_path, file, words):
    copy = shutil.copytree("qwen", tmp_path / "copy")
    os.truncate(copy / file, 500)
    with pytest.raises(VidgraphError, match=words):
        VideoCaptioner(copy)


@pytest.mark.parametrize("lacking", ["tokenizer*", "chat_template*"])
def test_an_incomplete_folder_is_named(tmp_path, lacking):
    copy = shutil.copytree("qwen", tmp_path / "copy", ignore=shutil.ignore_patterns(lacking))
    with pytest.raises(VidgraphError, match="the model's processor.*download the model again"):
        VideoCaptioner(copy)


def test_a_folder_with_the_owners_name_hides_no_model_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Qwen").mkdir()
    assert isinstance(VideoCaptioner("Qwen/Qwen3-VL", lazy=True).backend, PretrainedBackend)


def test_too_little_memory_is_named_before_loading_and_while_working(monkeypatch):
    def allocate(*_):
        raise RuntimeError("DefaultCPUAllocator: Error code 12 (Cannot allocate memory)")

    monkeypatch.setattr(tokens.VisualTokens, "forward", allocate)
    with pytest.raises(VidgraphError, match="too little memory"):
        VideoCaptioner("qwen").caption("clip.mp4")
    monkeypatch.setattr(devices.psutil, "virtual_memory", lambda: SimpleNamespace(available=9))
    with pytest.raises(VidgraphError, match="needs .* GB of memory"):
        VideoCaptioner("qwen")


def test_only_the_libraries_of_the_chosen_model_are_needed():
    def libraries_for(model):
        return VideoCaptioner(model, lazy=True).libraries

    stored = PACKAGE.parents[1] / "tests/stored/version1/models/baseline"
    assert "peft" in libraries_for(None) and "detectron2" not in libraries_for("smol")
    assert "peft" not in libraries_for(stored)


@pytest.mark.slow
def test_without_the_extra_the_api_says_what_to_install():
    script = "import sys; sys.modules['torch'] = None; import vidgraph.captioning.api as api; "
    script += "api.VideoCaptioner()"
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert '".[torch]"' in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(("flags", "name"), [([], "bfloat16"), (["--float32"], "float32")])
def test_a_cpu_with_bfloat16_uses_it_unless_told_not_to(monkeypatch, flags, name):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    types = set()

    def note(module, _, output):
        if isinstance(module, torch.nn.Linear):
            types.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        assert main(["caption", "clip.mp4", "--model", "qwen", "--device", "cpu", *flags]) == 0
    assert types == {getattr(torch, name)}
