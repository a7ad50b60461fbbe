"""A family with no vocabulary, and an objective for any family that samples.

Each needs only this file and its line in a table.
"""

import torch
from torch import nn
from torch.nn import functional

from vidgraph.models.base import Samples, TextCaptioner
from vidgraph.training.supervised import Objective

LETTERS = 128  # ASCII, where 0 pads.


class Speller(TextCaptioner):
    """Spells a caption's letters all at once. Its large layer is frozen, and never saved."""

    def __init__(self, recipe):
        super().__init__(recipe)
        pretrained = torch.randn(3, 16, generator=torch.Generator().manual_seed(0))
        self.frozen = nn.Parameter(pretrained, requires_grad=False)
        self.adapter = nn.Linear(16, recipe.letters * LETTERS)

    def checkpoint_weights(self):
        return self.adapter.state_dict()

    def restore_weights(self, weights):
        self.adapter.load_state_dict(weights)

    def collate_clips(self, stores, ids, device):
        assert list(stores) == ["motion"]
        return torch.stack(
            [torch.tensor(stores["motion"].read(clip, "features")[0]) for clip in ids]
        )

    def collate_captions(self, examples, clips):
        length = self.recipe.letters
        letters = [list(text.encode().ljust(length, b"\0")[:length]) for _, text in examples]
        return {"clip": torch.tensor([clip for clip, _ in examples]), "ids": torch.tensor(letters)}

    def logits(self, clips):
        return self.adapter(clips @ self.frozen).unflatten(1, (-1, LETTERS))

    def losses(self, clips, captions, teacher=1.0):
        logits = self.logits(clips)[captions["clip"]].mT
        return {"letters": functional.cross_entropy(logits, captions["ids"], reduction="sum")}

    def loss_counts(self, captions):
        return {"letters": captions["ids"].numel()}

    def generate_captions(self, clips, decode):
        return spelled(self.logits(clips).argmax(dim=2))

    def sample_captions(self, clips, count):
        letters = torch.distributions.Categorical(logits=self.logits(clips)[:, None])
        drawn = letters.expand((len(clips), count, self.recipe.letters)).sample()
        return Samples([spelled(own) for own in drawn], letters.log_prob(drawn).sum(dim=2))


def spelled(ids):
    return [bytes(row).decode().rstrip("\0") for row in ids.tolist()]


class Brevity(Objective):
    """REINFORCE, with a reward for being as long as the clip's shortest reference."""

    method = "sample_captions"

    def counts(self, batch):
        return {"policy": len(batch.ids) * self.options.samples}

    def sums(self, batch, epoch):
        texts, log_probabilities = self.forward(batch, self.options.samples)
        shortest = {c.id: min(len(x.text) for x in c.captions) for c in self.corpus.clips}
        rewards = torch.tensor(
            [
                [-abs(len(text) - shortest[clip]) / 10 for text in own]
                for clip, own in zip(batch.ids, texts, strict=True)
            ]
        )
        return {"policy": -((rewards - rewards.mean(1, keepdim=True)) * log_probabilities).sum()}
