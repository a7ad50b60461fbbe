"""The jobs from a data set's features to its scores. Each method is a rule's."""

from dataclasses import replace
from pathlib import Path

from vidgraph.kept_training import was_deleted
from vidgraph.layout import FEATURE_STAGES, SCORED_SPLITS
from vidgraph.models.card import ModelCard
from vidgraph.models.families import FAMILIES, own_file, stages_read
from vidgraph.models.recipe import Recipe
from vidgraph.models.settings import DecodeSettings
from vidgraph.planning.code_digest import module_file
from vidgraph.planning.feature_jobs import FeatureJobs
from vidgraph.planning.fingerprints import local_digest
from vidgraph.planning.job import Job
from vidgraph.project.load import Dataset
from vidgraph.report.dataset_run import DatasetRun, VariantRun
from vidgraph.settings.fields import plain

FULL_MODELS = {"dlsg": "d-lsg", "hast": "knn-hast"}


class DatasetJobs(FeatureJobs):
    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self.variants, self.chosen = dataset.variants, dataset.chosen
        self.seeds = range(self.config.seeds)

    def check(self) -> None:
        """Reads what every target needs, so that a fault in it stops the run at once."""
        if not self.generated:
            _ = self.annotations, self.imported and self.release

    def stages(self) -> list[str]:
        """The stores that the chosen variants read."""
        read = (stage for name in self.chosen for stage in stages_read(self.variants[name].recipe))
        return list(dict.fromkeys(read))

    def _training(self, variant: str) -> Recipe:
        return replace(self.variants[variant].recipe, decode=DecodeSettings())

    def trained_as(self, variant: str) -> str:
        """The first variant with the same training, which is therefore done once."""
        recipe = self._training(variant)
        return next(name for name in self.variants if self._training(name) == recipe)

    def predicted_as(self, variant: str) -> str:
        recipe = self.variants[variant].recipe
        return next(name for name, other in self.variants.items() if other.recipe == recipe)

    def _features(self, recipe: Recipe) -> list[Path]:
        read = stages_read(recipe)
        classes = [self.layout.classes] if "regions" in read else []
        return [self.layout.usable, *self.stores(*read), *classes]

    def _code(self, recipe: Recipe) -> tuple[Path, ...]:
        file = own_file(recipe.family) or module_file(
            FAMILIES[recipe.family].model.partition(":")[0]
        )
        return (file,) if file else ()

    def fit(self, variant: str, seed: str) -> Job:
        recipe = self._training(variant)
        self.check_splits()
        if self.variants[variant].paper == "hast":
            self.check_box_frames()
        arguments = {
            "dataset": self.name,
            "variant": variant,
            "seed": int(seed),
            "shards": self.shards,
            "recipe": recipe,
            "min_score": self.config.min_region_score,
        }
        inputs, origin = self._features(recipe), recipe.train.start_from
        depends = [self.lineage(stage) for stage in stages_read(recipe)]
        if origin and Path(origin).is_relative_to(self.layout.results):
            inputs.append(Path(origin))  # A model of this run, which may not exist yet.
        elif origin:
            ModelCard.load(Path(origin).expanduser())
            depends.append(local_digest(str(Path(origin) / "model.safetensors")))
        deleted = was_deleted(self.layout, variant, int(seed))
        return Job("train", arguments, inputs, depends, self._code(recipe), forced=deleted)

    def model(self, variant: str, seed: str) -> Job:
        recipe, source = self.variants[variant].recipe, self.trained_as(variant)
        extraction = {
            "sampling": self.config.sampling,
            "run": self.motion_run,
            "kept_neighbours": self.config.kept_neighbours,
        }
        arguments = {
            "dataset": self.name,
            "variant": variant,
            "seed": int(seed),
            "trained_as": source,
            "decode": recipe.decode,
            "extraction": None if self.imported else extraction,
        }
        inputs, read = [self.layout.trained(source, seed)], stages_read(recipe)
        if not self.imported:
            inputs += [self.layout.weights(stage) for stage in read if stage in FEATURE_STAGES]
            inputs += [self.layout.network("relations")] if "relation" in read else []
        return Job("model", arguments, inputs)

    def predict(self, variant: str, seed: str) -> Job:
        recipe = self.variants[variant].recipe
        arguments = {"dataset": self.name, "variant": variant, "seed": int(seed)}
        inputs = [self.layout.model(variant, seed), *self._features(recipe)]
        code = self._code(recipe)
        return Job("predict", arguments | {"shards": self.shards}, inputs, more_code=code)

    def submission(self, variant: str, seed: str) -> Job:
        arguments = {"dataset": self.name, "variant": variant, "seed": int(seed)}
        inputs = [self.layout.usable, self.layout.predictions(variant, seed, "test")]
        return Job("submission", arguments, inputs)

    def score(self) -> Job:
        full = {name: FULL_MODELS[self.variants[name].paper] for name in self.chosen}
        arguments = {
            "dataset": self.name,
            "seeds": self.config.seeds,
            "variants": {name: self.predicted_as(name) for name in self.chosen},
            "against": {k: v for k, v in full.items() if v in self.chosen and v != k},
            "scores": self.config.scores,
            "shuffled": next(iter(FULL_MODELS.values())),
        }
        return Job("score", arguments, [self.layout.usable, *self.predictions(), *self._jars()])

    def spice(self) -> Job:
        return Job("spice", {"dataset": self.name, "choice": self.config.scores.spice})

    def _jars(self) -> list[Path]:
        return [self.layout.spice] if self.config.scores.spice else []

    def fetched_weights(self) -> list[Path]:
        stages = [stage for stage in self.stages() if stage in FEATURE_STAGES and not self.imported]
        fetched = (stage for stage in stages if getattr(self.config, stage).extractor != "trained")
        return [*map(self.layout.weights, fetched), *self._jars()]

    def features(self) -> list[Path]:
        return [
            self.layout.usable,
            *self.stores(*(s for s in self.stages() if s in FEATURE_STAGES)),
        ]

    def graphs(self) -> list[Path]:
        return self.stores(*(stage for stage in self.stages() if stage not in FEATURE_STAGES))

    def models(self) -> list[Path]:
        return [self.layout.model(name, seed) for name in self.chosen for seed in self.seeds]

    def _distinct(self) -> list[tuple[str, int]]:
        names = dict.fromkeys(map(self.predicted_as, self.chosen))
        return [(name, seed) for name in names for seed in self.seeds]

    def predictions(self) -> list[Path]:
        pairs = self._distinct()
        return [self.layout.predictions(*pair, split) for pair in pairs for split in SCORED_SPLITS]

    def submissions(self) -> list[Path]:
        if self.config.data.kind != "activitynet":
            return []
        return [self.layout.submission(*pair) for pair in self._distinct()]

    def recalls(self) -> list[Path]:
        return [self.layout.recall] if self.has_boxes and "regions" in self.stages() else []

    def papers(self) -> set[str]:
        return {self.variants[name].paper for name in self.chosen}

    def summary(self, paper: str | None = None) -> DatasetRun:
        variants = {
            name: VariantRun(variant.paper, self.predicted_as(name), plain(variant.recipe))
            for name, variant in ((name, self.variants[name]) for name in self.chosen)
            if paper in (None, variant.paper)
        }
        layout, trained = self.layout, [variant.trained_as for variant in variants.values()]
        stages = [stage for stage in FEATURE_STAGES if stage in self.stages() and not self.imported]
        return DatasetRun(
            self.name,
            self.config.data.kind,
            self.config.seeds,
            variants,
            self.imported,
            layout.usable,
            layout.scores,
            next(iter(self.recalls()), None),
            {name: {s: layout.predictions(name, 0, s) for s in SCORED_SPLITS} for name in trained},
            {name: [layout.model(name, seed) for seed in self.seeds] for name in trained},
            [layout.weights(stage) for stage in stages],
        )
