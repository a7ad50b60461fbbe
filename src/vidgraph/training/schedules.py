"""What changes in the course of training. Epochs and steps count from 0."""

import math

from vidgraph.models.dlsg import CriticSettings
from vidgraph.models.settings import TrainSettings


def learning_rate(train: TrainSettings, epoch: int) -> float:
    halvings = sum(epoch >= after for after in train.halve_after)
    return train.learning_rate * train.decay ** (epoch // train.decay_every) / 2**halvings


def teacher_chance(train: TrainSettings, epoch: int) -> float:
    """Scheduled sampling's inverse sigmoid, k / (k + e^(epoch / k)), down to its floor."""
    odds = train.teacher_pace * math.exp(-epoch / train.teacher_pace)
    return max(train.teacher_floor, odds / (odds + 1))


def critic_rate(critic: CriticSettings, step: int, total_steps: int) -> float:
    progress = min(1.0, step / max(1, total_steps - 1))
    return critic.first_rate + progress * (critic.last_rate - critic.first_rate)
