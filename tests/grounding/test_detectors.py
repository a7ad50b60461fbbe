"""A picture's stored half, asked later, against transformers' own pass over picture and text."""

import numpy as np
import pytest
import torch
import transformers as tf

from tests.models.vlm.clips import clip_of
from tests.tiny_models import DETECTORS, save_detector
from tests.video.packing import pack
from vidgraph.errors import VidgraphError
from vidgraph.features.open_vocabulary import detector_of
from vidgraph.features.open_vocabulary.detector import ask_of_clip, load_detector, look_at_clip
from vidgraph.video.sampled import SampledClip

CPU, QUERIES = torch.device("cpu"), ["a dog", "the red ball"]
PICTURE = np.random.default_rng(0).integers(0, 255, (30, 48, 3), np.uint8)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: save_detector(kind, tmp_path_factory.mktemp(kind)) for kind in DETECTORS}


def plain(folder, text):
    processor = tf.AutoProcessor.from_pretrained(folder)
    inputs = processor(images=[PICTURE], text=text, return_tensors="pt")
    with torch.no_grad():
        output = tf.AutoModelForZeroShotObjectDetection.from_pretrained(folder)(**inputs)
    [found] = processor.image_processor.post_process_object_detection(output, -1, [(30, 48)])
    return output, found


@pytest.mark.parametrize("kind", ["owlvit", "owlv2"])
def test_owl_gives_the_scores_and_boxes_of_transformers(folders, kind):
    detector = load_detector(folders[kind], CPU)
    [answer] = detector.ask(detector.look(PICTURE), [QUERIES])
    output, found = plain(folders[kind], [QUERIES])
    assert answer.scores.std() > 0.01
    np.testing.assert_allclose(answer.scores, output.logits[0].sigmoid().T, atol=1e-3)
    expected = (found["boxes"] / torch.tensor([48, 30] * 2)).clamp(0, 1)
    np.testing.assert_allclose(answer.boxes, expected, atol=1e-5)


def test_grounding_dino_scores_each_phrase_by_the_best_of_its_own_tokens(folders):
    detector = load_detector(folders["grounding-dino"], CPU)
    [answer] = detector.ask(detector.look(PICTURE), [QUERIES])
    output, found = plain(folders["grounding-dino"], "a dog. the red ball.")
    by_token = output.logits[0].sigmoid()  # A token is a letter: [CLS] adog . theredball . [SEP]
    expected = [by_token[:, 1:5].amax(dim=1), by_token[:, 6:16].amax(dim=1)]
    np.testing.assert_allclose(answer.scores, torch.stack(expected), atol=1e-5)
    expected = (found["boxes"] / torch.tensor([48, 30] * 2)).clamp(0, 1)
    np.testing.assert_allclose(answer.boxes, expected, atol=1e-5)


def test_a_threshold_keeps_the_boxes_that_grounding_dinos_own_processor_keeps(folders):
    folder = folders["grounding-dino"]
    detector, (output, _) = load_detector(folder, CPU), plain(folder, "the red ball.")
    [answer] = detector.ask(detector.look(PICTURE), [["the red ball"]])
    output.logits[..., [0, 11, 12]] = -torch.inf  # Training teaches it that of [CLS] . [SEP].
    threshold = float(np.median(answer.scores))
    processor = tf.AutoProcessor.from_pretrained(folder)
    [kept] = processor.post_process_grounded_object_detection(output, threshold=threshold)
    assert len(kept["scores"]) == 3
    np.testing.assert_allclose(answer.scores[answer.scores > threshold], kept["scores"], atol=1e-5)


@pytest.mark.parametrize("kind", DETECTORS)
def test_any_text_is_answered_and_other_captions_change_nothing(folders, kind):
    detector = load_detector(folders[kind], CPU)
    seen, odd = detector.look(PICTURE), ["very " * 40 + "long", "<|endoftext|> [SEP]", "犬", "b"]
    [alone], (other, among) = detector.ask(seen, [QUERIES]), detector.ask(seen, [odd, QUERIES])
    assert len(other.scores) == len(odd) and np.isfinite(other.scores).all()
    np.testing.assert_allclose(alone.scores, among.scores, atol=1e-6)


@pytest.mark.parametrize("kind", DETECTORS)
def test_the_picture_pass_runs_once_a_frame_whatever_is_asked(folders, kind):
    detector, passes = load_detector(folders[kind], CPU), []
    [tower] = (
        module
        for name, module in detector.network.named_modules()
        if name.endswith(("vision_model", "backbone.conv_encoder"))
    )
    tower.register_forward_hook(lambda *_: passes.append(1))
    answers = ask_of_clip(detector, look_at_clip(detector, clip_of(0, frames=3)), [QUERIES] * 5)
    assert len(passes) == 3 and [len(own) for own in answers] == [3] * 5


def test_a_picture_that_is_sampled_again_is_stored_once(folders):
    arrays = pack([PICTURE], [PICTURE], [[PICTURE]])
    arrays |= {"frames": arrays["frames"].repeat(4), "times": np.arange(4.0)}
    seen = look_at_clip(load_detector(folders["owlvit"], CPU), SampledClip(arrays))
    assert len(seen["boxes"]) == 1 and seen["pictures"].tolist() == [0] * 4


def test_another_family_is_refused_by_name():
    with pytest.raises(VidgraphError, match="`detr` model.*OWL-ViT, OWLv2, Grounding DINO"):
        detector_of({"model_type": "detr"}, "facebook/detr-resnet-50")
