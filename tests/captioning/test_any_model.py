"""Any other model captions from pixels, as plain transformers does, and never blind."""

import json
import logging
import shutil
from pathlib import Path

import pytest
import torch
import transformers as tf
from safetensors.torch import load_file, save_file

from tests.features.extractors.test_hub import MODEL, NEW, OLD, hub  # noqa: F401 (a fixture)
from tests.models.vlm.clips import clip_of, from_pixels
from tests.tiny_models import OTHER_VLMS, save_thinking, save_tiny
from tests.video.numbered import encode
from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.backends import choose_backend
from vidgraph.captioning.backends.base import BackendOptions, ClipRefused
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError
from vidgraph.features.fetch import fetch_network
from vidgraph.models.vlm import DEFAULT_PROMPT, sentences
from vidgraph.settings.extractors import TokenSettings
from vidgraph.system.devices import choose_device

LONGEST = 10
CLIPS = [clip_of(0), clip_of(1)]
ON_GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="GPU"))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    encode(folder / "clip.mp4", frames=30)
    encode(folder / "still.mp4", frames=1)
    for kind in (*OTHER_VLMS, "qwen3_vl"):
        save_tiny(kind, folder / kind)
    return folder


@pytest.fixture(autouse=True)
def isolated(files, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(files)
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sentences, "SENTENCE_TOKENS", LONGEST)
    monkeypatch.setattr(sentences, "FREE_TOKENS", LONGEST)
    caplog.set_level(logging.INFO, "vidgraph")


@pytest.fixture
def whole_drafts(monkeypatch):
    """Noise has no end, so it would be written again without repeats."""
    monkeypatch.setattr(sentences, "whole_sentences", lambda text, *_: text.strip())
    monkeypatch.setattr("vidgraph.captioning.backends.pixel_model.has_enough", lambda *_: False)


def loaded(model, device="cpu", **options):
    options = BackendOptions(str(model), device, mixed_precision=False, **options)
    return choose_backend(options).route.model


def plain_caption(folder, clip, device="cpu", ending=""):
    """As the family's model card does it."""
    processor = tf.AutoProcessor.from_pretrained(folder)
    model = tf.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32).to(device)
    frames = [clip.frame(number) for number in range(clip.frame_count)]
    if model.config.model_type == "blip":
        inputs = processor(images=frames[2], return_tensors="pt")
    elif model.config.model_type == "llava":
        text = f"<s>user: {'<image>' * len(frames)}{DEFAULT_PROMPT}</s><s>assistant: "
        inputs = processor(images=frames, text=text, return_tensors="pt")
    else:
        processor.chat_template += ending
        inputs = from_pixels(processor, clip, DEFAULT_PROMPT)
    greedy = {"do_sample": False, "repetition_penalty": 1.0, "min_new_tokens": 1}
    [ids] = model.generate(**inputs.to(device), **greedy, max_new_tokens=LONGEST)
    start = inputs["input_ids"].shape[1] if "input_ids" in inputs else 1
    return processor.decode(ids[start:], skip_special_tokens=True).strip()


def changed_copy(model, folder, **config):
    file = shutil.copytree(model, folder / "copy") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | config))
    return file.parent


@pytest.mark.parametrize("device", ["cpu", ON_GPU])
@pytest.mark.parametrize("kind", OTHER_VLMS)
def test_another_family_gives_the_captions_of_plain_transformers(kind, device, whole_drafts):
    model = loaded(kind, device)
    ours = [model.caption(clip) for clip in CLIPS]
    assert ours == [plain_caption(kind, clip, device) for clip in CLIPS]
    assert ours[0] != ours[1]


@pytest.mark.parametrize("device", ["cpu", ON_GPU])
@pytest.mark.parametrize("kind", OTHER_VLMS)
def test_the_command_captions_a_video_and_a_still_with_it(kind, device, capfd, caplog):
    words = ["caption", "clip.mp4", "still.mp4", "--model", kind, "--device", device]
    assert main([*words, "--format", "json"]) == 0
    assert [bool(one["caption"]) for one in json.loads(capfd.readouterr().out)] == [True, True]
    assert ("sees only a clip's middle frame" in caplog.text) == (kind == "blip")


def test_a_quantised_model_gives_the_captions_of_its_dequantised_weights(tmp_path, whole_drafts):
    """transformers runs FP8 with no other library."""
    weights, rounded = load_file("qwen3_vl/model.safetensors"), {}
    for name in [name for name in weights if "language_model" in name and "_proj.w" in name]:
        weights[name] = (16 * weights[name]).to(torch.float8_e4m3fn)
        rounded[name] = weights[name].float() / 16
        weights[f"{name}_scale_inv"] = torch.full([n // 16 for n in weights[name].shape], 1 / 16)
    fp8 = {"quant_method": "fp8", "weight_block_size": [16, 16]}
    fp8["modules_to_not_convert"] = ["model.visual", "lm_head"]
    quantised = changed_copy("qwen3_vl", tmp_path, quantization_config=fp8)
    save_file(weights, quantised / "model.safetensors")
    plain = shutil.copytree("qwen3_vl", tmp_path / "plain")
    save_file(load_file(plain / "model.safetensors") | rounded, plain / "model.safetensors")

    assert loaded(quantised).caption(CLIPS[0]) == plain_caption(plain, CLIPS[0])
    with pytest.raises(VidgraphError, match="quantised model, which a run can't"):
        fetch_network("tokens", TokenSettings(model=str(quantised)))


def test_a_thinking_model_answers_after_an_empty_thought(tmp_path, whole_drafts):
    folder = save_thinking("qwen2_vl", tmp_path)
    expected = plain_caption(folder, CLIPS[0], ending="{{ '\\n</think>\\n\\n' }}")
    assert loaded(folder).caption(CLIPS[0]) == expected != plain_caption(folder, CLIPS[0])


def scripted(model, monkeypatch, text):
    """Have the network write this text, and then its end token."""
    tokenizer, generate = model.processor.tokenizer, model.network.generate
    script = [*tokenizer.encode(text), tokenizer.eos_token_id]

    def forced(input_ids, **options):
        def allowed(_, ids):
            return [script[len(ids) - input_ids.shape[1]]]

        return generate(input_ids=input_ids, prefix_allowed_tokens_fn=allowed, **options)

    monkeypatch.setattr(model.network, "generate", forced)


def test_thoughts_that_a_model_starts_by_itself_are_left_out(monkeypatch):
    model = loaded("llava")
    model.longest = 40
    for answer in (" A Dog! Two CATS.", "<answer>A Dog!</answer>"):
        with monkeypatch.context() as patch:
            scripted(model, patch, f"<think>Hm. It is red. So.</think>{answer}")
            assert model.caption(CLIPS[0]) == "A Dog!"
    scripted(model, monkeypatch, "<think>Hm. It is red.")
    with pytest.raises(ClipRefused, match="still reasoning"):
        model.caption(CLIPS[0])


def test_a_model_that_its_frames_dont_reach_is_refused(tmp_path):
    def blinded(model):
        torch.nn.init.zeros_(model.model.multi_modal_projector.linear_2.weight)
        return model

    with pytest.raises(VidgraphError, match=r"(?s)would caption blind.*ignores a frame"):
        loaded(save_tiny("llava", tmp_path, blinded))


@pytest.mark.parametrize("template", ["{{ messages[0].content[-1].text }}", None])
def test_a_template_that_is_missing_or_drops_the_frames_is_refused(tmp_path, template):
    file = changed_copy("llava", tmp_path) / "chat_template.jinja"
    file.write_text(template) if template else file.unlink()
    with pytest.raises(VidgraphError, match="would caption blind") as refusal:
        loaded(file.parent)
    assert ("has no chat template" in str(refusal.value)) == (template is None)


def test_frames_that_overflow_the_context_are_refused():
    model = loaded("llava")
    model.network.config.text_config.max_position_embeddings = 4 * 16
    with pytest.raises(VidgraphError, match="leaves no room.*--frames"):
        model.caption(CLIPS[0])


def test_a_control_token_in_the_prompt_stays_text():
    assert loaded("llava", prompt="Is <image> here?").layout.all_frames


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model_type": "llama"}, "`llama` model, which transformers doesn't know as image-text"),
        ({"quantization_config": {"quant_method": "aqlm"}}, "(?s)aqlm.*-m pip install"),
        ({"quantization_config": {"group_size": 64, "bits": 4}}, "can't read, such as MLX's"),
    ],
)
def test_a_model_that_cant_run_is_refused_before_its_weights_come(hub, config, words):  # noqa: F811
    written = json.loads(Path("llava/config.json").read_text())
    hub.commits[NEW]["config.json"] = json.dumps(written | config).encode()
    with pytest.raises(VidgraphError, match=words):
        VideoCaptioner(MODEL)
    assert all(path.endswith("config.json") for path in hub.asked)


def test_a_download_serves_offline_at_its_revision_and_a_run_still_refuses_it(hub, tmp_path):  # noqa: F811
    folder = shutil.copytree("llava", tmp_path / "pickled")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    hub.commits[NEW] = {file.name: file.read_bytes() for file in folder.iterdir()}
    first = VideoCaptioner(MODEL).caption("clip.mp4")

    hub.asked.clear()
    [main_ref] = (file for file in hub.cache.rglob("main") if file.parent.name == "refs")
    main_ref.write_text(OLD)  # As another program's download would.
    assert VideoCaptioner(MODEL).caption("clip.mp4") == first and not hub.asked
    with pytest.raises(VidgraphError, match="`llava` model.*Qwen3-VL.*vidgraph caption --model"):
        fetch_network("tokens", TokenSettings(model=MODEL))


@pytest.mark.parametrize(("kind", "frames"), [("qwen3_vl", 4), ("qwen2_vl", 4), ("llava", 2)])
def test_a_model_that_fuses_pairs_of_frames_gets_two_time_steps_on_a_cpu(kind, frames):
    assert choose_backend(BackendOptions(kind, "cpu")).sampling()[0].frames == frames
    assert choose_backend(BackendOptions(kind, "cpu", frames=3)).sampling()[0].frames == 3


def test_auto_takes_apples_gpu_for_pretrained_models_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr("vidgraph.captioning.backends.pixel_model.PixelModel", DeviceOf)
    assert loaded("llava", "auto", frames=1).device.type == "mps"
    assert loaded("llava", "cpu", frames=1).device.type == "cpu"
    assert choose_backend(BackendOptions("qwen3_vl")).route.device.type == "mps"
    assert choose_device("auto").type == "cpu"


class DeviceOf:
    def __init__(self, name, folder, prompt, device, mixed_precision):
        self.device = device
