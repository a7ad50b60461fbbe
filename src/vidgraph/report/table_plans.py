"""Which rows, split and metrics each of the papers' tables shows."""

from collections.abc import Callable
from dataclasses import dataclass, field

from vidgraph.errors import VidgraphError, closest
from vidgraph.report import variants
from vidgraph.report.dataset_run import DatasetRun
from vidgraph.settings.recipe import Recipe

DLSG_METRICS = ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr")
HAST_METRICS = ("BLEU-4", "CIDEr", "METEOR", "SPICE")
GROUNDING_METRICS = ("F1_all", "F1_loc", "localization")


@dataclass(frozen=True)
class TablePlan:
    title: str
    paper: str
    split: str
    rows: tuple[str, ...]  # The paper's. A note names those that were not trained.
    more_rows: Callable[[DatasetRun], list[str]] = lambda run: []
    traits: dict[str, Callable[[Recipe], bool]] = field(default_factory=dict)

    @property
    def caption_metrics(self) -> tuple[str, ...]:
        return HAST_METRICS if self.paper == "hast" else DLSG_METRICS

    def digits(self, metric: str) -> int:
        """As many as the paper prints."""
        return 2 if self.paper == "hast" and metric in ("BLEU-4", "F1_all") else 1


PLANS = {
    "dlsg-table1": TablePlan(
        "D-LSG Table 1: comparison with other methods", "dlsg", "test", ("d-lsg",)
    ),
    "dlsg-table2": TablePlan(
        "D-LSG Table 2: ablations",
        "dlsg",
        "test",
        variants.DLSG_ABLATIONS,
        lambda run: variants.own_variants(run, "dlsg"),
        {
            "CGO": lambda recipe: recipe.model.conditional_graph,
            "LPA": lambda recipe: recipe.model.latent_aggregation,
            "Validator": lambda recipe: recipe.critic.enabled,
        },
    ),
    "hast-table1": TablePlan(
        "HAST Table 1: comparison with the baselines", "hast", "test", variants.HAST_METHODS
    ),
    "hast-table2": TablePlan(
        "HAST Table 2: neighbours p in the KNN graph",
        "hast",
        "val",
        (),
        lambda run: list(variants.neighbour_sweep(run).values()),
    ),
    "hast-table3": TablePlan(
        "HAST Table 3: ablations",
        "hast",
        "val",
        variants.HAST_ABLATIONS,
        lambda run: variants.own_variants(run, "hast"),
    ),
}


def plan_of(name: str) -> TablePlan:
    if name not in PLANS:
        raise VidgraphError(
            f'There is no table "{name}"{closest(name, PLANS)}. Ask for one of: {", ".join(PLANS)}.'
        )
    return PLANS[name]
