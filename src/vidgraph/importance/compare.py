"""Turns the measurements of a variant's seeds into changes, with paired intervals."""

from collections.abc import Sequence

import numpy as np

from vidgraph.importance.measure import Measured
from vidgraph.importance.record import CIDER, COSINE, LOSS, VariantImportance
from vidgraph.importance.sample import Sample
from vidgraph.metrics.intervals import Resampled, interval, resample
from vidgraph.metrics.measure import Measure, mean_formula
from vidgraph.metrics.scores import Difference


def compare(
    variant: str, seeds: Sequence[Measured], sample: Sample, resamples: int
) -> VariantImportance:
    """Each seed is compared with itself, so only the change's variation between seeds counts.

    That variance grows with the change, so it is not pooled with other variants' as a score's is.
    """

    def resampled(sums: list[list[float]]) -> Resampled:
        # A `Measure` is a fraction, and comes back in percent.
        return resample(Measure(np.array(sums) / [100, 1], mean_formula), resamples)

    def change(seed: Measured, corruption: str, metric: str) -> Resampled:
        return resampled(seed.corrupted[corruption][metric]) - resampled(seed.intact[metric])

    metrics = [m for m in (LOSS, CIDER) if all(m in seed.intact for seed in seeds)]
    intact = {m: [resampled(seed.intact[m]).percent for seed in seeds] for m in metrics}
    if cosines := [seed.cosine for seed in seeds if seed.cosine is not None]:
        intact[COSINE] = cosines
    changes = []
    for corruption in seeds[0].corrupted:
        for metric in metrics:
            found = interval([change(seed, corruption, metric) for seed in seeds])
            changes.append(Difference(variant, corruption, "val", "corpus", metric, *found))
    return VariantImportance(len(sample.clips), sample.videos, intact, changes)
