"""The captions and boxes of each model for the validation and test splits."""

from pathlib import Path

from vidgraph.cache.store import Store
from vidgraph.corpus.types import Corpus
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.predictions import load_predictions, save_predictions
from vidgraph.weights.network_folder import NetworkRecord
from vidgraph.workflow.job import Job


def predict(
    job: Job,
    seed: int,
    model: Path,
    corpus: Path,
    stores: dict[str, list[Path]],
    val: Path,
    test: Path,
    classes: Path | None = None,
) -> None:
    from vidgraph.captioning.backends import choose_backend
    from vidgraph.captioning.backends.base import BackendOptions
    from vidgraph.captioning.backends.predict import predict_splits
    from vidgraph.models.data import BATCH_CLIPS, Data

    options = BackendOptions(
        str(model),
        job.machine.device,
        trust_code=True,  # The run itself put the code there.
        mixed_precision=job.machine.compute.mixed_precision,
        batch_size=BATCH_CLIPS,  # Nobody waits for a first caption, so small models batch too.
    )
    opened = {name: Store(paths) for name, paths in stores.items()}
    data = Data(Corpus.load(corpus), opened, DetectorClasses.load(classes) if classes else None)
    said = predict_splits(choose_backend(options), data, explain=seed == 0)
    save_predictions(val, said["val"])
    save_predictions(test, said["test"])


def ground(
    job: Job,
    min_score: float | None,
    network: Path,
    corpus: Path,
    seen: list[Path],
    said: dict[str, Path],
    val: Path,
    test: Path,
) -> None:
    from vidgraph.grounding.grounder import Grounder
    from vidgraph.grounding.predictions import with_boxes
    from vidgraph.system.devices import choose_device

    grounder = Grounder(NetworkRecord.load(network), choose_device(job.machine.device), min_score)
    usable, store = Corpus.load(corpus), Store(seen)
    for split, path in {"val": val, "test": test}.items():
        save_predictions(path, with_boxes(load_predictions(said[split]), usable, store, grounder))


def submission(corpus: Path, predictions: Path, folder: Path) -> None:
    from vidgraph.metrics.submissions import write_submission

    write_submission(Corpus.load(corpus), load_predictions(predictions), folder)
