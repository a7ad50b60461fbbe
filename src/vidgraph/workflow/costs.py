"""The work of a job, counted from the data and the settings, before any network is fetched."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.features.extractors import EXTRACTORS, FEATURE_WIDTH
from vidgraph.importance.record import MAX_CLIPS, MAX_CLIPS_LARGE_ON_CPU
from vidgraph.models.settings import TEMPORAL
from vidgraph.workflow.dataset import DatasetPlan
from vidgraph.workflow.disk import clip_span
from vidgraph.workflow.sizes import inputs_per_clip, model_cost, stage_cost

# Seconds of a usual core, for what is not arithmetic.
_START, _SAMPLED_PICTURE, _DECODER_STEP = 6.0, 0.01, 0.004
_SMALL_NETWORK_GFLOP = 1.5  # An example's training pass through a network that the run trains.


@dataclass(frozen=True)
class Work:
    gflop: float = 0.0
    seconds: float = _START
    stored: float = 0.0  # Bytes of features that it reads,
    passes: int = 1  # and how often.
    width: int = 1  # The cores or GPUs that it can use.


class Costs:
    def __init__(self, plan: DatasetPlan) -> None:
        self.plan, self.config = plan, plan.config

    @cached_property
    def corpus(self) -> Corpus:
        """Return the corpus, with stand-ins for clips that are yet to be generated."""
        if not self.plan.generated:
            return self.plan.corpus
        said = (Caption("a red circle moves left past a blue square"),) * 4
        counts = self.config.shapes
        splits = ["train"] * counts.train + ["val"] * counts.val + ["test"] * counts.test
        return Corpus(tuple(Clip(str(n), "", s, said, 0, 2) for n, s in enumerate(splits)), "")

    @cached_property
    def sentences(self) -> list[list[str]]:
        return [words_of(c.text) for clip in self.corpus.split("train") for c in clip.captions]

    @cached_property
    def vocabulary(self) -> int:
        return len({word for sentence in self.sentences for word in sentence})

    @cached_property
    def _words(self) -> float:
        return 1 + fmean(map(len, self.sentences or [[]]))

    @cached_property
    def _time_steps(self) -> float:
        spans = map(clip_span, self.corpus.clips)
        return fmean(len(span.step_times(self.config.sampling)) for span in spans)

    def of(self, rule: str, wildcards: Mapping[str, str]) -> Work:
        if rule in EXTRACTORS or rule == "sample":
            return self._for_each_clip(rule, len(self.plan.shard(wildcards["shard"]).clips))
        if rule in ("fit", "predict"):
            return self._model(wildcards["variant"], trains=rule == "fit")
        if rule == "input_importance":
            return Work(sum(map(self._importance_gflop, self.plan.tables.distinct())))
        if rule in ("train_detector", "train_motion"):
            training = getattr(self.config, f"{rule.removeprefix('train_')}_training")
            return Work(training.steps * training.batch_size * _SMALL_NETWORK_GFLOP)
        return Work()

    def _for_each_clip(self, stage: str, clips: float) -> Work:
        if stage == "sample":
            pictures: float = self.config.sampling.frames
            if "motion" in self.plan.dataset.stores:
                pictures += self._time_steps * self.plan.networks.window.frames
            return Work(seconds=_START + clips * pictures * _SAMPLED_PICTURE)
        cost = stage_cost(self.config, stage)
        if not cost.training_clips:
            clips *= 1 - len(self.corpus.split("train")) / len(self.corpus.clips)
        inputs = inputs_per_clip(self.config, stage, cost, self._time_steps)
        return Work(clips * inputs * cost.gflop)

    def _importance_gflop(self, variant: str) -> float:
        """Each pass over the sample decodes it, and takes about as much again for the loss."""
        models = self.plan.models
        family, reads = models.family(variant), models.reads(variant)
        most = MAX_CLIPS_LARGE_ON_CPU if family.large else MAX_CLIPS
        val, test = len(self.corpus.split("val")), len(self.corpus.split("test"))
        share = min(val, most) / max(val + test, 1)  # Of the clips that `predict` describes.
        passes = (2 + len(reads)) * (len(models.seeds) if family.trains else 1)
        return 2 * passes * share * self._model(variant, trains=False).gflop

    def _model(self, variant: str, trains: bool) -> Work:
        recipe, stores = self.plan.models.recipe(variant), self.plan.models.reads(variant)
        train, config = recipe.train, self.config
        nodes = config.sampling.frames * config.regions.count * ("regions" in stores)
        clip_bytes = 2 * FEATURE_WIDTH * (nodes + self._time_steps * len({*stores} & {*TEMPORAL}))
        cost = model_cost(config, recipe, self._time_steps, self.vocabulary)
        decoding = cost.decoding or recipe.decode.beam_size * self._words * cost.word
        describing = cost.encoding + decoding
        clips = len(self.corpus.split("train"))
        if not trains:
            scored = len(self.corpus.clips) - clips
            return Work(scored * describing, stored=scored * clip_bytes)

        captions = len(self.sentences)
        sharing = min(train.captions_per_clip, captions / clips)
        if train.clips_per_step:
            captions, steps = round(clips * sharing), math.ceil(clips / train.clips_per_step)
        else:
            steps = math.ceil(captions / train.batch_size)
        epochs = max(train.epochs, math.ceil(train.min_steps / steps))
        caption = cost.encoding / sharing + self._words * cost.word
        gflop = epochs * captions * cost.training_factor * caption
        validations = min(epochs, max(train.epochs, 20)) / train.validate_every
        gflop += validations * len(self.corpus.split("val")) * describing
        seconds = _START + epochs * steps * 2 * self._words * _DECODER_STEP
        return Work(gflop, seconds, clips * clip_bytes, round(epochs * captions / sharing / clips))
