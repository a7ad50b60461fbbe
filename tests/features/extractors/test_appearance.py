import pytest
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.features.extractors.made_up import (
    MEAN,
    STD,
    assert_features,
    clip_of,
    extractor_for,
    normalised,
    save_timm,
)
from vidgraph.errors import VidgraphError
from vidgraph.settings.extractors import AppearanceSettings

LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = LAYERS | {"image_size": 32, "patch_size": 16, "intermediate_size": 32}


@pytest.mark.parametrize(
    ("architecture", "arguments"),
    [
        ("resnet18", {}),
        ("resnet26d", {"channels": [8, 8, 8, 8]}),
        ("vit_tiny_patch16_224", {"depth": 1, "img_size": 32}),
    ],
)
def test_timm_features_are_what_the_classifier_reads_of_the_centre(
    tmp_path, architecture, arguments
):
    network, clip = save_timm(tmp_path / "model", architecture, **arguments), clip_of(5, 32, 48)
    extractor = extractor_for("appearance", AppearanceSettings("timm", str(tmp_path / "model")))
    centres = normalised([clip.step(row)[:, 8:40] for row in range(5)])
    expected = network.forward_head(network.forward_features(centres), pre_logits=True)
    assert_features(extractor.extract(clip)["features"], expected)


def test_the_papers_inception_resnet_is_published_with_inceptions_preprocessing():
    published = timm.get_pretrained_cfg(AppearanceSettings().model)
    assert published.hf_hub_id == "timm/inception_resnet_v2.tf_in1k"
    assert (published.input_size, published.mean) == ((3, 299, 299), (0.5, 0.5, 0.5))


def siglip():
    text = LAYERS | {"vocab_size": 9, "intermediate_size": 32}
    model = transformers.SiglipModel(
        transformers.SiglipConfig(text_config=text, vision_config=VISION)
    )
    return model, lambda pixels: model.vision_model(pixels).pooler_output


def dinov2():
    model = transformers.Dinov2Model(transformers.Dinov2Config(**VISION))
    return model, lambda pixels: model(pixels).pooler_output


def vit_classifier():
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION))
    return model, lambda pixels: model.vit(pixels).last_hidden_state[:, 0]


def save_encoder(folder, make):
    torch.manual_seed(0)
    model, features_of = make()
    model.eval().save_pretrained(folder)
    size = {"height": 32, "width": 32}
    transformers.ViTImageProcessor(size=size, image_mean=MEAN, image_std=STD).save_pretrained(
        folder
    )
    return AppearanceSettings("transformers", str(folder)), features_of


@pytest.mark.parametrize("make", [siglip, dinov2, vit_classifier])
def test_an_encoder_gives_its_trained_summary_of_the_picture(tmp_path, make):
    (settings, features_of), clip = save_encoder(tmp_path / "model", make), clip_of(3, 32, 32)
    expected = features_of(normalised([clip.step(row) for row in range(3)]))
    assert_features(extractor_for("appearance", settings).extract(clip)["features"], expected)


def test_transformers_may_not_fill_missing_weights_at_random(tmp_path):
    settings, _ = save_encoder(tmp_path / "model", dinov2)
    weights = load_file(tmp_path / "model/model.safetensors")
    del weights["layernorm.bias"]
    save_file(weights | {"layernorm.weight": torch.ones(3)}, tmp_path / "model/model.safetensors")
    message = "1 missing: layernorm.bias\n  1 of another shape: layernorm.weight"
    with pytest.raises(VidgraphError, match=message):
        extractor_for("appearance", settings)


def test_a_model_of_the_other_library_is_named_as_such(tmp_path):
    save_encoder(tmp_path / "encoder", dinov2)
    with pytest.raises(VidgraphError, match="is not a timm model"):
        extractor_for("appearance", AppearanceSettings("timm", str(tmp_path / "encoder")))
    save_timm(tmp_path / "timm")
    with pytest.raises(VidgraphError, match="has no preprocessor_config.json"):
        extractor_for("appearance", AppearanceSettings("transformers", str(tmp_path / "timm")))
