"""What each model loses when one of its inputs is corrupted."""

import logging
from dataclasses import asdict
from pathlib import Path

from vidgraph.cache.store import Store
from vidgraph.captioning.backends.trained import folder_hash
from vidgraph.corpus.types import Corpus
from vidgraph.importance.record import (
    MAX_CLIPS,
    MAX_CLIPS_LARGE_ON_CPU,
    Importance,
    VariantImportance,
)
from vidgraph.io.files import Format, digest
from vidgraph.models.card import FAMILY_FILE, ModelCard
from vidgraph.models.families import family_of, own_file
from vidgraph.models.settings import BaseRecipe
from vidgraph.settings.fields import convert, to_json
from vidgraph.workflow.job import Job

log = logging.getLogger(__name__)
MEASURED_FORMAT = Format("corrupted-inputs", 1)


def input_importance(
    job: Job,
    corpus: Path,
    family_code: dict[str, str],
    resamples: int,
    saved: Path,
    importance: Path,
    stores: dict[str, list[Path]] | None = None,
    models: dict[str, list[Path]] | None = None,
) -> None:
    """Measure every model of a data set in one job, so that torch starts once.

    `saved` keeps each model's sums, so a new variant or a kill doesn't measure the others again.
    """
    usable = Corpus.load(corpus)
    if not (models and stores) or usable.distinct_videos("val") < 2:
        Importance({}).save(importance)
        return

    from vidgraph.importance.compare import compare
    from vidgraph.importance.corruption import corruptions_of
    from vidgraph.importance.measure import Measured, measure
    from vidgraph.importance.sample import Sample
    from vidgraph.models.data import Data
    from vidgraph.models.inference import TrainedModel
    from vidgraph.system.devices import choose_device

    device, mixed = choose_device(job.machine.device), job.machine.compute.mixed_precision
    data = Data(usable, {name: Store(paths) for name, paths in stores.items()})
    samples = {size: Sample(usable, size) for size in (MAX_CLIPS, MAX_CLIPS_LARGE_ON_CPU)}
    clips = usable.split("val")
    split_key = digest([to_json(clips), usable.copies])
    store_keys = {
        name: digest([store.settings, [store.key(clip.id) for clip in clips]])
        for name, store in data.stores.items()
    }
    used: set[Path] = set()

    def importance_of(variant: str, folders: list[Path], recipe: BaseRecipe) -> VariantImportance:
        family = family_of(recipe, folders[0] / FAMILY_FILE if own_file(recipe.family) else None)
        size = MAX_CLIPS_LARGE_ON_CPU if family.large and device.type == "cpu" else MAX_CLIPS
        reads = family.reads(recipe)
        shared = [family_code[variant], size, split_key, *map(store_keys.get, reads)]
        shared += corruptions_of(reads)
        seeds = []
        for folder in folders:
            used.add(file := saved / f"{digest([*shared, folder_hash(folder)])}.json")
            if job.repeat or not file.exists():
                log.info("Measuring the permutation importance of %s, %s", variant, folder.name)
                # The run itself put the code there.
                model = TrainedModel.load(folder, device, trust_code=True, mixed_precision=mixed)
                measured = measure(model, data, samples[size], family.large)
                del model  # Two large models may not fit the memory.
                MEASURED_FORMAT.write(file, asdict(measured))
            seeds.append(convert(Measured, MEASURED_FORMAT.read(file), str(file)))
        return compare(variant, seeds, samples[size], resamples)

    variants, failed = {}, {}
    for variant, folders in models.items():
        recipe = ModelCard.load(folders[0]).recipe
        try:
            variants[variant] = importance_of(variant, folders, recipe)
        except Exception as error:
            # A user's `losses` may need gradients. That must not cost the run its report.
            if not own_file(recipe.family):
                raise
            failed[variant] = f"{type(error).__name__}: {error}".splitlines()[0]
            log.warning("The table `inputs` leaves out %s: %s", variant, failed[variant])
    Importance(variants, failed).save(importance)
    for outdated in {*saved.glob("*.json")} - used:
        outdated.unlink()
