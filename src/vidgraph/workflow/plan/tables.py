"""Which of a data set's variants are scored, and what the tables show of them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.report.dataset_run import GROUNDED, OUTSIDE, VariantRun
from vidgraph.settings.fields import to_json
from vidgraph.settings.served import ServedSettings
from vidgraph.workflow.plan.data import DataPlan
from vidgraph.workflow.plan.models import ModelPlan


class TablePlan:
    def __init__(self, data: DataPlan, models: ModelPlan) -> None:
        self._data, self._dataset, self._models = data, data.dataset, models
        self._paper_of = {name: data.dataset.variants[name].paper for name in data.dataset.chosen}
        papers = dict.fromkeys(self._paper_of.values())
        self.papers = [*papers, GROUNDED] if data.config.ground else list(papers)

    @property
    def measures_recall(self) -> bool:
        return self._data.has_boxes and "regions" in self._dataset.stores

    def distinct(self, paper: str | None = None) -> list[str]:
        """Returns the variants whose files stand for the chosen ones, of one paper or of all."""
        return list(dict.fromkeys(map(self._models.predicted_as, self._chosen_of(paper))))

    def _chosen_of(self, paper: str | None) -> list[str]:
        return [name for name, own in self._paper_of.items() if paper in (None, GROUNDED, own)]

    def scored_variants(self) -> dict[str, str]:
        """Maps each chosen variant to the one whose predictions it shares."""
        self._data.require_splits("test")
        own = {name: self._models.predicted_as(name) for name in self._dataset.chosen}
        return own | {name: name for name in self._dataset.outside}

    def swept_variants(self) -> dict[str, str]:
        """Maps each point of the sweep to the variant whose predictions it shares."""
        self._data.require_splits("val")
        return {name: self._models.predicted_as(name) for name in self._dataset.swept}

    def trainings(self, variants: Iterable[str]) -> dict[str, str]:
        """Maps each variant to the one whose weights it shares."""
        return {name: self._models.trained_as(name) for name in variants}

    def compared_with(self) -> dict[str, str]:
        """Maps each chosen variant to its paper's full model, if that is chosen too."""
        full = {name: self._dataset.full_models[paper] for name, paper in self._paper_of.items()}
        return {name: other for name, other in full.items() if other in full and other != name}

    def outside_folder(self, name: str) -> str:
        """Returns where another system's predictions go, within the data set's folder."""
        served = isinstance(self._dataset.outside[name], ServedSettings)
        return f"{'served' if served else 'outside'}/{name}"

    def outside_files(self, name: str) -> list[str]:
        if isinstance(given := self._dataset.outside[name], ServedSettings):
            raise VidgraphError(f"{name} is a served model. Ask for {self.outside_folder(name)}.")
        files = [Path(file).expanduser() for file in given]
        if absent := [file for file in files if not file.is_file()]:
            raise VidgraphError(
                f"There is no file {absent[0]}. Check `variants.{name}.predictions`."
            )
        return [*map(str, files)]

    def summary(self, paper: str | None) -> dict[str, Any]:
        """Returns a DatasetRun's fields but for its files, which are its rule's inputs."""
        models, variants = self._models, {}
        for name in self._chosen_of(paper):
            family, recipe = models.family(name), to_json(models.recipe(name))
            traits = models.is_grounded(name), family.trains, family.pretrained
            shared = models.predicted_as(name)
            variants[name] = VariantRun(self._paper_of[name], shared, recipe, *traits)
        for name, source in self._dataset.outside.items() if paper is None else ():
            served = isinstance(source, ServedSettings)
            recipe = to_json(source) if served else {"predictions": source}
            variants[name] = VariantRun(OUTSIDE, name, recipe, trains=False, pretrained=served)
        return self._summary(variants)

    def sweep_summary(self) -> dict[str, Any]:
        shared, swept = self._models.predicted_as, self._dataset.swept.items()
        return self._summary({name: VariantRun(base, shared(name), {}) for name, base in swept})

    def _summary(self, variants: dict[str, VariantRun]) -> dict[str, Any]:
        about = {"name": self._data.name, "seeds": self._data.config.seeds}
        return about | {"variants": variants, "imported": self._data.imported, "recall": None}
