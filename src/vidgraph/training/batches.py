"""The order of the training captions, and the batches that it gives."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch

from vidgraph.models.batches import Features, on_device, pinned
from vidgraph.models.sentences import Sentence, as_captions, longest_first
from vidgraph.models.settings import TrainSettings
from vidgraph.training.supervised import Part

STEPS_AHEAD = 3
Pick = tuple[str, Sentence]  # A clip's id, and one of its captions.


class Batches:
    """A step's batch follows from the seed and the step alone, so a run resumes anywhere."""

    def __init__(
        self,
        sentences: dict[str, list[Sentence]],
        features: Features,
        settings: TrainSettings,
        seed: int,
    ) -> None:
        self.sentences, self.features = sentences, features
        self.settings, self.seed = settings, seed
        everything = [sentence for group in sentences.values() for sentence in group]
        self.steps = math.ceil(len(everything) / settings.batch_size)  # In an epoch.
        self.supervised = any(sentence.targets for sentence in everything)

    def order(self, epoch: int) -> list[Pick]:
        """Every caption once. Captions of a clip lie together in groups, to share an encoding."""
        random = np.random.default_rng([self.seed, epoch])
        size = self.settings.captions_per_clip
        groups = []
        for clip, sentences in self.sentences.items():
            picks = [(clip, sentences[index]) for index in random.permutation(len(sentences))]
            groups += [picks[start : start + size] for start in range(0, len(picks), size)]
        return [pick for index in random.permutation(len(groups)) for pick in groups[index]]

    def _parts(
        self, picks: list[Pick], device: torch.device, rank: int, processes: int
    ) -> list[Part]:
        """This process's share of a batch."""
        count = self.settings.accumulate
        ends = np.linspace(0, len(picks), processes * count + 1).round().astype(int)
        shares = [picks[ends[i] : ends[i + 1]] for i in range(rank * count, (rank + 1) * count)]
        return [self._part(share or picks[:1], device, filler=not share) for share in shares]

    def _part(self, picks: list[Pick], device: torch.device, filler: bool) -> Part:
        places = {clip: place for place, clip in enumerate(dict.fromkeys(c for c, _ in picks))}
        clips = self.features.clips(list(places), device)
        sentences = longest_first([(places[clip], sentence) for clip, sentence in picks])
        mask = clips.region_mask
        grid = tuple(mask.shape[1:]) if self.supervised and mask is not None else None
        return Part(clips, as_captions(sentences, grid), filler)

    def epoch(
        self, epoch: int, first: int, device: torch.device, rank: int = 0, processes: int = 1
    ) -> Iterator[list[Part]]:
        """The epoch's steps from `first` on. For a GPU, threads read ahead into pinned memory."""
        order, size = self.order(epoch), self.settings.batch_size
        steps = [order[start : start + size] for start in range(first * size, len(order), size)]

        def read(picks: list[Pick]) -> list[Part]:
            parts = self._parts(picks, device, rank, processes)
            if device.type != "cuda":
                return parts
            torch.cuda.set_device(device)  # A new thread would otherwise start on GPU 0.
            return [replace(p, clips=pinned(p.clips), captions=pinned(p.captions)) for p in parts]

        for parts in _ahead(read, steps) if device.type == "cuda" else map(read, steps):
            yield [
                Part(on_device(p.clips, device), on_device(p.captions, device), p.filler)
                for p in parts
            ]


def _ahead(
    read: Callable[[list[Pick]], list[Part]], steps: list[list[Pick]]
) -> Iterator[list[Part]]:
    with ThreadPoolExecutor(STEPS_AHEAD) as pool:
        waiting = deque(pool.submit(read, picks) for picks in steps[:STEPS_AHEAD])
        for picks in steps[STEPS_AHEAD:]:
            waiting.append(pool.submit(read, picks))
            yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
