"""Trains the relation classifier on the detector's own regions, and tests it on held-out images."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from vidgraph.cache.file_keys import FileKeys
from vidgraph.cache.store import Store
from vidgraph.errors import VidgraphError
from vidgraph.graphs.relation_examples import WriterFor, detect_examples
from vidgraph.graphs.relations import NO_RELATION, RelationClassifier
from vidgraph.graphs.visual_genome import RelatedImage, read_visual_genome
from vidgraph.io.files import Format, atomic
from vidgraph.settings.extractors import RelationSettings
from vidgraph.weights.network_folder import NetworkRecord

REPORT_FORMAT = Format("relation-report", 1)
HOLD_OUT_EVERY = 10
IMAGES_PER_BATCH = 16
PEAK_RATE = 3e-3
_UNUSED = -1  # The label of a region with itself, and of a pair whose predicate is too rare.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Trainee:
    classifier: RelationClassifier
    store: Store
    classes: dict[str, int]  # Of each predicate that is kept.
    device: torch.device

    def labels(self, image: RelatedImage) -> Int[np.ndarray, "subject object"]:
        count = self.store.shape(image.id, "boxes")[0]
        labels = np.full((count, count), NO_RELATION)
        found = [
            (self.classes.get(image.predicates[number], _UNUSED), subject, object_)
            for subject, object_, number in self.store.read(image.id, "pairs").tolist()
        ]
        # Of a pair's several predicates the rarest kept one, which says most, is written last.
        for label, subject, object_ in sorted(found):
            labels[subject, object_] = label
        np.fill_diagonal(labels, _UNUSED)
        return labels

    def classify(
        self, images: list[RelatedImage]
    ) -> tuple[Float[Tensor, "pair relation"], Int[Tensor, " pair"]]:
        """The logits and the labels of every ordered pair in the images."""
        pairs, first_region = [], 0
        for labels in map(self.labels, images):
            subject, object_ = np.nonzero(labels != _UNUSED)
            pairs.append([subject + first_region, object_ + first_region, labels[subject, object_]])
            first_region += len(labels)
        first, second, truth = torch.from_numpy(np.concatenate(pairs, axis=1)).to(self.device)
        features, boxes = (
            torch.from_numpy(np.concatenate([self.store.read(i.id, name) for i in images]))
            for name in ("features", "boxes")
        )
        subjects, objects = self.classifier.roles(features.to(self.device, torch.float32))
        boxes = boxes.to(self.device)
        # index_select's gradient adds up in a fixed order on a CPU; that of plain indexing doesn't.
        subjects, objects = subjects.index_select(0, first), objects.index_select(0, second)
        return self.classifier(subjects, objects, boxes[first], boxes[second]), truth


def train_relations(
    settings: RelationSettings,
    detector: NetworkRecord,
    writer_for: WriterFor,
    folder: Path,
    device: torch.device,
    mixed_precision: bool = True,
    file_keys: FileKeys | None = None,
) -> None:
    """Writes the classifier and report.json. Detections go to a store, for a rerun."""
    images = read_visual_genome(Path(settings.folder), settings.max_images)
    store = detect_examples(
        images, detector, writer_for, device, mixed_precision, file_keys or FileKeys()
    )
    for reason in store.failures.values():
        log.warning("left out: %s", reason)
    usable = [i for i in images if i.id in store and store.shape(i.id, "pairs")[0]]
    if len(usable) < 2:
        raise VidgraphError(
            f"{settings.folder}: the detector finds both objects of a relationship in "
            f"{len(usable)} of {len(images)} images, and training needs 2 or more.\nUse more "
            "images, more regions per frame, or a better trained detector."
        )
    held_out = usable[::HOLD_OUT_EVERY]
    training = [image for number, image in enumerate(usable) if number % HOLD_OUT_EVERY]
    uses = Counter(predicate for image in training for predicate in image.predicates)
    predicates = [predicate for predicate, _ in uses.most_common(settings.predicates)]
    classes = {name: label for label, name in enumerate(predicates, start=1)}

    torch.manual_seed(settings.seed)
    features = store.shape(usable[0].id, "features")[1]
    classifier = RelationClassifier(features, settings.width, predicates).to(device)
    trainee = _Trainee(classifier, store, classes, device)
    _fit(trainee, training, settings)
    report = {
        "images": len(images),
        "training_images": len(training),
        "held_out_images": len(held_out),
        "unreadable_images": sorted(store.failures),
        **_test(trainee, held_out),
    }
    with atomic(folder) as draft:
        classifier.save(draft)
        REPORT_FORMAT.write(draft / "report.json", report, indent=1)


def _batches(images: list[RelatedImage]) -> list[list[RelatedImage]]:
    starts = range(0, len(images), IMAGES_PER_BATCH)
    return [images[start : start + IMAGES_PER_BATCH] for start in starts]


def _fit(trainee: _Trainee, images: list[RelatedImage], settings: RelationSettings) -> None:
    steps = settings.epochs * len(_batches(images))
    optimiser = torch.optim.AdamW(trainee.classifier.parameters(), PEAK_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    generator = np.random.default_rng(settings.seed)
    for epoch in range(1, settings.epochs + 1):
        batches = _batches([images[number] for number in generator.permutation(len(images))])
        total = torch.zeros((), device=trainee.device)
        for batch in batches:
            logits, truth = trainee.classify(batch)
            loss = functional.cross_entropy(logits, truth, reduction="sum") / max(len(truth), 1)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.detach()
        if not math.isfinite(mean := total.item() / len(batches)):
            raise VidgraphError(
                f"The relation classifier's loss is {mean} in epoch {epoch}. "
                "Check the detector's weights, or try another `seed`."
            )
        log.info("epoch %d of %d: loss %.3f", epoch, settings.epochs, mean)


@torch.no_grad()
def _test(trainee: _Trainee, images: list[RelatedImage]) -> dict[str, Any]:
    """Most pairs are unrelated, so the related ones are also scored alone, on their predicate."""
    trainee.classifier.eval()
    results = []
    for batch in _batches(images):
        logits, labels = trainee.classify(batch)
        named = logits[:, NO_RELATION + 1 :].argmax(-1) + NO_RELATION + 1
        results.append(torch.stack([labels, logits.argmax(-1), named]).cpu().numpy())
    truth, guesses, predicates = np.concatenate(results, axis=1)
    related = truth != NO_RELATION
    return {
        "all_pairs": _accuracy("pairs", truth, guesses),
        "related_pairs": _accuracy("related pairs", truth[related], predicates[related]),
    }


def _accuracy(what: str, truth: np.ndarray, guesses: np.ndarray) -> dict[str, float | None]:
    """In percent, beside that of always giving the commonest answer."""
    if not (count := len(truth)):
        log.warning("the held-out images have no %s, so there is no accuracy on them", what)
        return {"count": 0, "accuracy": None, "majority": None}
    accuracy = 100 * float((truth == guesses).mean())
    majority = 100 * float(np.bincount(truth).max() / count)
    log.info("%d held-out %s: accuracy %.1f%%, majority %.1f%%", count, what, accuracy, majority)
    return {"count": count, "accuracy": accuracy, "majority": majority}
