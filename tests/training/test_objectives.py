import copy
import math
from dataclasses import replace
from functools import partial

import pytest
import torch
from safetensors.torch import load, save

from tests.models.dlsg import literal
from tests.models.dlsg.tiny import moved, tiny_captions, tiny_clips, tiny_model
from tests.models.hast import examples
from tests.training.stepping import (
    CPU,
    MODELS,
    Grounder,
    blend_by_content,
    part_of,
    train,
    weights_of,
)
from vidgraph.errors import VidgraphError
from vidgraph.models.dlsg import CriticSettings
from vidgraph.models.settings import DecodeSettings, TrainSettings
from vidgraph.settings.config import ComputeSettings
from vidgraph.training import adversarial, optimiser, supervised
from vidgraph.training.batches import MicroBatch
from vidgraph.training.objectives import build_objective

ALL = [0, 1, 2, 3, 4]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def objective_of(model, device=CPU, **compute):
    return build_objective(model, device, 3, ComputeSettings(**compute))


def single_precision_part(device=CPU, dtype=torch.float32):
    return MicroBatch(moved(tiny_clips(), device, dtype), moved(tiny_captions(), device, dtype))


def test_two_steps_equal_algorithm_1_written_out(monkeypatch):
    monkeypatch.setattr(adversarial, "draw_blend", blend_by_content)
    objective, part = objective_of(MODELS["d-lsg"]()), part_of(ALL)
    model, critic = copy.deepcopy(objective.model), copy.deepcopy(objective.critic)
    model_adam = torch.optim.Adam(model.parameters(), lr=0.01)
    critic_adam = torch.optim.Adam(critic.parameters())
    for step, rate in enumerate([2e-4, 5e-4]):
        critic_adam.param_groups[0]["lr"] = rate
        samples = literal.generate(model, part.clips, part.captions)
        for _ in range(2):
            gap, penalty = literal.critic_terms(critic, samples, blend_by_content(part.captions))
            critic_adam.zero_grad()
            ((gap + 10 * penalty) / 5).backward()
            critic_adam.step()
        words = literal.caption_loss(samples) / 19
        fooling = literal.adversarial_loss(critic, samples) / 5
        model_adam.zero_grad()
        (words + 0.5 * fooling).backward()
        model_adam.step()

        expected = {"words": words, "adversarial": fooling}
        expected |= {"critic_gap": gap / 5, "critic_penalty": penalty / 5}
        torch.testing.assert_close(objective.step([part], 0, step), expected)
    torch.testing.assert_close(objective.model.state_dict(), model.state_dict())
    torch.testing.assert_close(objective.critic.state_dict(), critic.state_dict())


def test_each_loss_has_its_own_count_and_weight_and_the_gradient_is_clipped():
    objective = objective_of(Grounder())
    means = objective.step([part_of(ALL)], 0, 0)
    # The word ids add up to 103 over 19 tokens. Two words are annotated, with 3 regions.
    assert {name: value.item() for name, value in means.items()} == pytest.approx(
        {
            "words": 2 * 103 / 19,
            "region_attention": 3 * 3 / 2,
            "frame_attention": 9 * 3 / 2,
            "classification": 27 * 3 / 3,
        }
    )
    plain, boxed = 103 / 19, 0.04 * 3 / 2 + 0.08 * 6 * 3 / 2 + 0.5 * 27
    state = objective.state_dict()
    for name, gradient in {"plain": plain, "boxed": boxed, "idle": 0}.items():
        clipped = 0.1 * gradient / math.hypot(plain, boxed)
        assert state[f"captioner/adam/{name}/exp_avg"].item() == pytest.approx(0.1 * clipped)


@pytest.mark.parametrize("name", MODELS)
def test_accumulated_parts_and_a_filler_give_the_whole_batchs_update(name):
    in_parts = train(name, [[[1, 4], None, [0], [2, 3]]] * 2)
    torch.testing.assert_close(in_parts, train(name, [[ALL]] * 2))


@pytest.mark.parametrize("half", [None, torch.float16])
@pytest.mark.parametrize("critic", [False, True])
def test_a_saved_state_continues_bit_for_bit(monkeypatch, critic, half):
    monkeypatch.setattr(supervised, "half_precision", lambda *_: half)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", half is None)
    sections = {"critic": {"enabled": critic}, "model": {"dropout": 0.3}}
    sections["train"] = {"teacher_floor": 0.5}
    parts = [single_precision_part()]
    unbroken = objective_of(tiny_model(**sections).float())
    unbroken.step(parts, 0, 0)
    saved, weights = save(unbroken.state_dict()), save(unbroken.model.state_dict())
    random_state = torch.get_rng_state()
    for step in (1, 2):
        unbroken.step(parts, 60, step)

    resumed = objective_of(tiny_model(**sections).float())
    resumed.model.load_state_dict(load(weights))
    resumed.load_state_dict(load(saved))
    torch.set_rng_state(random_state)
    for step in (1, 2):
        resumed.step(parts, 60, step)
    assert save(weights_of(resumed)) == save(weights_of(unbroken))
    assert save(resumed.state_dict()) == save(unbroken.state_dict())


def test_d_lsg_learns_a_sentence_for_each_clip():
    model = tiny_model(model={"hidden_width": 16}, critic={"enabled": True, "steps": 1})
    objective = objective_of(model)
    for step in range(60):
        objective.step([part_of([0, 1, 2])], 0, step)
    with torch.no_grad():
        said = model.eval().describe(tiny_clips(), DecodeSettings(beam_size=1)).words
    # The third word of clip 1 is the unknown word, which is never emitted.
    assert said[0] == [6, 6, 10] and said[2] == [8, 4, 5] and said[1][:2] == [4, 9]


def first_step(device, features=torch.float32, **compute):
    """Its losses, and the direction of each player's gradient."""
    objective = objective_of(MODELS["d-lsg"]().float(), device, **compute)
    if objective.half == torch.float16:
        objective.optimiser.scaler = torch.amp.GradScaler(device.type, init_scale=256)
    results = objective.step([single_precision_part(device, features)], 0, 0)
    for player in ("captioner", "critic"):
        moments = [
            value.flatten()
            for key, value in objective.state_dict().items()
            if key.startswith(player) and key.endswith("exp_avg")
        ]
        results[player] = torch.cat(moments)
    return {name: value.cpu() for name, value in results.items()}


def assert_near(found, expected, share):
    for name, value in expected.items():
        assert found[name].dtype == torch.float32
        assert (found[name] - value).norm() <= share * value.norm() + 1e-3, name


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_mixed_precision_keeps_the_gradients_and_the_penalty(monkeypatch, device, half):
    monkeypatch.setattr(adversarial, "draw_blend", blend_by_content)
    expected = first_step(CPU)
    monkeypatch.setattr(supervised, "half_precision", lambda *_: half)
    # oneDNN has half-precision kernels for only some CPUs.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_near(first_step(torch.device(device), torch.float16), expected, 0.1)


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("variant", ["knn-hast", "zhou-gvd", "masked-transformer"])
def test_the_other_families_step_in_mixed_precision(monkeypatch, variant, device, half):
    clips = examples.with_masked_regions(examples.make_clips(dtype=torch.float32))
    captions = examples.make_captions(clips)
    monkeypatch.setattr(supervised, "teacher_forcing", lambda *_: 1.0)
    expected = objective_of(examples.build(variant)).step([MicroBatch(clips, captions)], 0, 0)
    monkeypatch.setattr(supervised, "half_precision", lambda *_: half)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    objective = objective_of(examples.build(variant), torch.device(device))
    part = MicroBatch(moved(clips, device, torch.float32), moved(captions, device, None))
    means = objective.step([part], 0, 0)
    assert_near({name: value.cpu() for name, value in means.items()}, expected, 0.05)
    assert all(weight.isfinite().all() for weight in objective.model.parameters())


@pytest.mark.slow
def test_compiled_layers_are_whole_graphs_and_give_the_same_step(monkeypatch):
    monkeypatch.setattr(adversarial, "draw_blend", blend_by_content)
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend, fullgraph=True))
    assert_near(first_step(CPU, compile=True), first_step(CPU), 1e-5)
    assert len(graphs) == 2


@needs_cuda
@pytest.mark.parametrize("compiled", [False, True])
def test_cuda_in_single_precision_agrees_with_the_cpu(monkeypatch, compiled):
    monkeypatch.setattr(adversarial, "draw_blend", blend_by_content)
    found = first_step(torch.device("cuda"), mixed_precision=False, compile=compiled)
    assert_near(found, first_step(CPU), 0.01)


@needs_cuda
def test_a_step_never_waits_for_the_gpu():
    device = torch.device("cuda")
    model = tiny_model(critic={"enabled": True}, train={"teacher_floor": 0.5, "clip_norm": 1})
    objective, parts = objective_of(model.float(), device), [single_precision_part(device)]
    objective.step(parts, 60, 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        means = objective.step(parts, 60, 1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert means["words"].isfinite()


def test_schedules_follow_their_formulas():
    settings = TrainSettings(learning_rate=5e-4, decay=0.8, decay_every=3)
    rates = [optimiser.learning_rate(settings, epoch) for epoch in (0, 2, 3, 6)]
    assert rates == pytest.approx([5e-4, 5e-4, 4e-4, 3.2e-4])
    halving = TrainSettings(learning_rate=8, halve_after=(4, 7))
    assert [optimiser.learning_rate(halving, epoch) for epoch in (3, 4, 6, 7)] == [8, 4, 4, 2]
    chances = [optimiser.teacher_forcing(settings, epoch) for epoch in (0, 20, 60, 10**6)]
    assert chances == pytest.approx([20 / 21, 20 / (20 + math.e), 0.6, 0.6])
    rates = [adversarial.critic_rate(CriticSettings(), step, 7) for step in (0, 3, 6)]
    assert rates == pytest.approx([2e-4, 5e-4, 8e-4])


def test_the_critic_with_another_family_is_refused():
    model = Grounder()
    model.recipe = replace(model.recipe, critic=CriticSettings(enabled=True))
    with pytest.raises(VidgraphError, match="critic.enabled.*grounder"):
        objective_of(model)


def test_a_loss_without_a_weight_is_refused():
    model = Grounder()
    model.losses = lambda *_: {"words": model.plain.sum(), "style": model.boxed.sum()}
    with pytest.raises(VidgraphError, match="`style`"):
        objective_of(model).step([part_of(ALL)], 0, 0)
