"""The variants that the papers name, and the sweeps among a run's variants."""

import re

from vidgraph.report.dataset_run import DatasetRun

DLSG_ABLATIONS = ("baseline", "cgo-only", "lpa-only", "lsg", "d-lsg")
HAST_METHODS = ("masked-transformer", "temporal-attention", "zhou-gvd", "knn-hast", "rg-hast")
HAST_ABLATIONS = (
    "zhou-gvd",
    "knn-hast",
    "hast-no-init",
    "hast-no-refine",
    "hast-no-hierarchy",
    "hast-no-supervision",
)
_SWEPT = re.compile(r"(lsg-k|knn-hast-p)\d+")
_FOREMOST = ("d-lsg", "knn-hast", "rg-hast", "lsg")


def own_variants(run: DatasetRun, paper: str) -> list[str]:
    """Those that the user declared."""
    named = {*DLSG_ABLATIONS, *HAST_METHODS, *HAST_ABLATIONS}
    return [
        name
        for name, variant in run.variants.items()
        if variant.paper == paper and name not in named and not _SWEPT.fullmatch(name)
    ]


def foremost(run: DatasetRun, *papers: str) -> list[str]:
    """These papers' variants: the full models, the user's own, the rest, and the sweeps last."""
    names = [name for name, variant in run.variants.items() if variant.paper in papers]
    own = [name for paper in papers for name in own_variants(run, paper)]
    order = [*_FOREMOST, *own, *names]
    return sorted(names, key=lambda name: (bool(_SWEPT.fullmatch(name)), order.index(name)))


def visual_word_sweep(run: DatasetRun) -> dict[int, str]:
    """K -> the variant that has it."""
    names = _sweep(run, "lsg", "lsg-k")
    return dict(sorted({run.variants[n].recipe.model.visual_words: n for n in names}.items()))


def neighbour_sweep(run: DatasetRun) -> dict[int, str]:
    """p -> the variant that has it."""
    names = _sweep(run, "knn-hast", "knn-hast-p")
    return dict(sorted({run.variants[n].recipe.graph.neighbours: n for n in names}.items()))


def _sweep(run: DatasetRun, base: str, prefix: str) -> list[str]:
    """The base comes first, so it stands only at a point that the sweep itself lacks."""
    points = [name for name in run.variants if re.fullmatch(rf"{prefix}\d+", name)]
    return [base, *points] if base in run.variants else points
