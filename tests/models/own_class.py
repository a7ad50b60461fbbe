"""A user's own class, which reads whichever stores it declares."""

from pathlib import Path

SUBSETS = {f"own-{store}": (store,) for store in ("appearance", "motion", "regions", "knn")}
# Its layers and methods have names that a base class might well have taken.
SOURCE = """
import torch
from torch import nn
from torch.nn.functional import cross_entropy, pad

from vidgraph.models.interface import PAD, START, Captioner, Description
from vidgraph.models.search import search


class Own(Captioner):
    {line}

    def __init__(self, recipe, sizes):
        super().__init__(recipe, sizes)
        self.sample = nn.Linear(sizes.appearance + sizes.motion + sizes.regions, sizes.vocabulary)
        self.vocabulary = nn.Embedding(sizes.vocabulary, sizes.vocabulary)

    def generate(self, clips):
        seen = [clips.appearance.sum(1), clips.motion.sum(1)]
        if clips.regions is not None:
            seen.append(clips.regions.mean((1, 2)))
        assert (clips.neighbours is not None) == ("knn" in self.reads)
        return self.sample(torch.cat(seen, dim=1))

    def losses(self, clips, captions, teacher=1.0):
        before = pad(captions.words[:, :-1], (1, 0), value=START)
        logits = self.vocabulary(before) + self.generate(clips)[captions.clip, None]
        loss = cross_entropy(logits.mT, captions.words, ignore_index=PAD, reduction="sum")
        return {{"words": loss}}

    def describe(self, clips, decode, explain=False):
        def step(beams, state, memory):
            return self.vocabulary(beams.words) + state["seen"], state, {{}}

        state = {{"seen": self.generate(clips)}}
        return Description(search(step, state, {{}}, decode, self.recipe.text.max_words).words)
"""


def write_own_class(name, reads=None, line=None):
    """Into the current folder. Returns the recipe's values that name it."""
    Path(f"{name}.py").write_text(SOURCE.format(line=line or f"reads = {reads!r}"))
    return {"family": f"{name}.py:Own"}
