"""Chooses the objective that the training loop steps."""

import torch

from vidgraph.errors import VidgraphError
from vidgraph.models.dlsg.model import DLSG
from vidgraph.models.interface import Captioner
from vidgraph.settings.config import ComputeSettings
from vidgraph.training.adversarial import AdversarialObjective
from vidgraph.training.supervised import Objective, Part

__all__ = ["Objective", "Part", "build_objective"]


def build_objective(
    model: Captioner, device: torch.device, total_steps: int, compute: ComputeSettings
) -> Objective:
    """Moves the model to the device. If processes are joined in a group, all must call this."""
    if not model.recipe.critic.enabled:
        return Objective(model, device, compute)
    if not isinstance(model, DLSG):
        raise VidgraphError(
            f"`critic.enabled` needs D-LSG's visual words, which the family "
            f"`{model.recipe.family}` lacks. Set it to false for this variant."
        )
    return AdversarialObjective(model, device, compute, total_steps)
