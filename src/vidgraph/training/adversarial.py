"""D-LSG's Algorithm 1: the validator's steps, then one of the captioner against it."""

from collections.abc import Mapping

import torch
from jaxtyping import Float
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.models.dlsg.critic import Critic, Trial
from vidgraph.models.dlsg.model import DLSG
from vidgraph.models.interface import Captions
from vidgraph.settings.config import ComputeSettings
from vidgraph.training.distributed import Replicated
from vidgraph.training.optimiser import Optimiser, under
from vidgraph.training.schedules import critic_rate, learning_rate
from vidgraph.training.supervised import Objective, Part


def draw_blend(captions: Captions) -> Float[Tensor, " caption"]:
    """Where Ĉ lies on the line from the generated caption to the true one (Eq. 10)."""
    return torch.rand(len(captions.lengths), device=captions.words.device)


class AdversarialObjective(Objective):
    """The validator never runs in half precision: its penalty is a gradient's norm, which would
    underflow in float16 and be off by the loss scale."""

    method = "draft"
    model: DLSG

    def __init__(
        self, model: DLSG, device: torch.device, total_steps: int, compute: ComputeSettings
    ) -> None:
        if not isinstance(model, DLSG):
            raise VidgraphError(
                f"`critic.enabled` needs D-LSG's visual words, which the family "
                f"`{model.recipe.family}` lacks. Set it to false for this variant."
            )
        super().__init__(model, device, total_steps, compute)
        self.settings, self.total_steps = model.recipe.critic, total_steps
        self.critic = Critic(model.recipe, model.sizes.vocabulary).to(device, self.dtype)
        self.critic_replicated = Replicated(self.critic, "forward", may_skip_weights=False)
        self.critic_optimiser = Optimiser(self.critic, model.recipe.train)

    def step(self, parts: list[Part], epoch: int, step: int) -> dict[str, Tensor]:
        """Also reports `adversarial` (Eq. 11), and `critic_gap` and `critic_penalty` (Eq. 10)."""
        self.model.train()
        counts = self._counts(parts)
        # One part's pass serves both players. To keep several alive would undo the saving of
        # memory that they were split for, so those are generated twice.
        shares_pass = len(parts) == 1
        if not shares_pass:
            with torch.no_grad():
                trials = [
                    Trial.of(self._generate(self.model.draft, part, epoch), part.captions.lengths)
                    for part in parts
                ]
            means = self._train_critic(parts, trials, counts["captions"], step)
            del trials
        for number, part in enumerate(parts, start=1):
            with self.replicated.part(last=number == len(parts)):
                draft = self._generate(self.replicated.call, part, epoch)
                trial = Trial.of(draft, part.captions.lengths)
                if shares_pass:
                    means = self._train_critic(parts, [trial.detached()], counts["captions"], step)
                shares = {
                    "words": draft.loss / counts["words"],
                    "adversarial": -self.critic.judge(trial).sum() / counts["captions"],
                }
                weights = {"words": 1.0, "adversarial": self.settings.weight}
                self._backward(self.optimiser, part, shares, weights, means)
        self.optimiser.step(learning_rate(self.model.recipe.train, epoch))
        return self._report(means, ("words", "adversarial", "critic_gap", "critic_penalty"))

    def state_dict(self) -> dict[str, Tensor]:
        weights = self.critic.state_dict(prefix="critic/weights/")
        return super().state_dict() | self.critic_optimiser.state_dict("critic") | weights

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        super().load_state_dict(state)
        self.critic.load_state_dict(under("critic/weights", state))
        self.critic_optimiser.load_state_dict("critic", state)

    def _train_critic(
        self, parts: list[Part], trials: list[Trial], captions: Tensor, step: int
    ) -> dict[str, Tensor]:
        """Returns the means of its last step."""
        weights = {"critic_gap": 1.0, "critic_penalty": self.settings.penalty}
        for _ in range(self.settings.steps):
            means: dict[str, Tensor] = {}
            for number, (part, trial) in enumerate(zip(parts, trials, strict=True), start=1):
                with self.critic_replicated.part(last=number == len(parts)):
                    blend = draw_blend(part.captions).to(self.dtype)
                    sums = self.critic_replicated.call(trial, blend)
                    shares = {f"critic_{name}": value / captions for name, value in sums.items()}
                    self._backward(self.critic_optimiser, part, shares, weights, means)
            self.critic_optimiser.step(critic_rate(self.settings, step, self.total_steps))
        return means
