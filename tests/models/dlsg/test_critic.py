import pytest
import torch

from tests.models.dlsg import literal
from tests.models.dlsg.tiny import (
    SIZES,
    assert_same_gradients,
    shaken,
    tiny_captions,
    tiny_clips,
    tiny_model,
)
from vidgraph.models.dlsg.critic import Critic, Trial

BLEND = torch.tensor([0.1, 0.9, 0.5, 0.0, 1.0], dtype=torch.float64)
CASES = {
    "narrower than the vocabulary": {},
    "wider than the vocabulary, two blocks": {"critic": {"width": 12, "blocks": 2}},
    "K' above K": {"critic": {"selected_words": 5}},
    "padded rows as visual words": {"model": {"latent_aggregation": False}},
}


def players(sections):
    model, clips, captions = tiny_model(**sections), tiny_clips(), tiny_captions()
    critic = shaken(Critic(model.recipe, SIZES.vocabulary))
    trial = Trial.of(model.draft(clips, captions), captions.lengths)
    return model, critic, trial, literal.generate(model, clips, captions)


@pytest.mark.parametrize("case", CASES)
def test_the_critics_loss_and_gradients_equal_equation_10(case):
    _, critic, trial, samples = players(CASES[case])
    terms = critic(trial.detached(), BLEND)
    gap, penalty = literal.critic_terms(critic, samples, BLEND)
    assert_same_gradients(terms["gap"], gap, critic)
    assert_same_gradients(terms["penalty"], penalty, critic)


@pytest.mark.parametrize("case", CASES)
def test_the_generator_is_reached_through_its_words_alone_as_in_equation_11(case):
    model, critic, trial, samples = players(CASES[case])
    expected = literal.adversarial_loss(critic, samples)
    assert_same_gradients(-critic.judge(trial).sum(), expected, model)


def test_a_flat_critic_has_a_penalty_of_one_a_caption_and_finite_gradients():
    _, critic, trial, _ = players({})
    critic.scalar.weight.detach().zero_()
    critic.balance.weight.detach().zero_()
    penalty = critic(trial.detached(), BLEND)["penalty"]
    penalty.backward()
    assert penalty.item() == pytest.approx(5, rel=1e-4)
    assert all(weight.grad.isfinite().all() for weight in critic.parameters())
