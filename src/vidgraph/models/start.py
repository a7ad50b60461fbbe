"""A model before its first step: new, or a trained one that goes on with new data."""

import logging
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from vidgraph.corpus.object_words import object_words
from vidgraph.corpus.text import caption_words
from vidgraph.corpus.types import Corpus
from vidgraph.corpus.vocabulary import MARKERS, Vocabulary
from vidgraph.errors import VidgraphError
from vidgraph.features.detector_classes import BACKGROUND, DetectorClasses
from vidgraph.models.batches import Features
from vidgraph.models.card import ModelCard
from vidgraph.models.inference import build_captioner, family_class, load_weights
from vidgraph.models.interface import Captioner
from vidgraph.models.recipe import Recipe

log = logging.getLogger(__name__)


def start_model(
    recipe: Recipe,
    corpus: Corpus,
    features: Features,
    min_score: float,
    detector: DetectorClasses | None,
) -> tuple[ModelCard, Captioner]:
    origin = Path(recipe.train.start_from).expanduser() if recipe.train.start_from else None
    earlier = ModelCard.load(origin) if origin else None
    widths = features.widths(corpus.clips[0].id)
    card = ModelCard(recipe, _vocabulary(recipe, corpus, earlier), widths, (), {}, min_score)
    if family_class(recipe.family).grounds:
        card = _with_objects(card, corpus, detector, earlier)
    captioner = build_captioner(card)
    if card.classes and detector is not None:
        _start_classes(captioner, card.classes, detector)
    if origin and earlier:
        _inherit(captioner, card, earlier, origin)
    return card, captioner


def _vocabulary(recipe: Recipe, corpus: Corpus, earlier: ModelCard | None) -> Vocabulary:
    sentences = (
        caption_words(caption)[0][: recipe.text.max_words]
        for clip in corpus.split("train")
        for caption in clip.captions
    )
    known = earlier.vocabulary if earlier else Vocabulary(MARKERS)
    vocabulary = known.extended(sentences, recipe.text.min_count)
    if len(vocabulary) == len(MARKERS):
        raise VidgraphError(
            f"No word is used {recipe.text.min_count} times in the training captions. "
            "Add captions, or lower `text.min_count`."
        )
    return vocabulary


def _with_objects(
    card: ModelCard, corpus: Corpus, detector: DetectorClasses | None, earlier: ModelCard | None
) -> ModelCard:
    classes = corpus.classes if corpus.has_boxes else ()
    named = corpus
    if not corpus.classes and detector is not None:
        # Without annotations, a word gets a box if the detector has a class of that name.
        named = replace(corpus, classes=tuple(_places(detector)))
    words = object_words(named, card.vocabulary.words[len(MARKERS) :])
    if earlier:
        words = earlier.object_words | words
        classes = earlier.classes if set(classes) <= set(earlier.classes) else classes
    return replace(card, classes=classes, object_words=words)


def _places(detector: DetectorClasses) -> dict[str, int]:
    """Name -> its first class. Visual Genome lists a class's synonyms with commas."""
    named = [(place, name.split(",")) for place, name in enumerate(detector.names)]
    return {name.strip().lower(): place for place, names in reversed(named) for name in names}


def _start_classes(
    captioner: Captioner, classes: tuple[str, ...], detector: DetectorClasses
) -> None:
    start = getattr(captioner, "start_classes", None)
    if start is None:
        return
    if detector.weight is None or detector.bias is None:
        log.info("The detector has no classifier on these features, so classes start at random.")
        return
    places = _places(detector)
    rows = {
        number: (torch.tensor(detector.weight[place]), torch.tensor(detector.bias[place]))
        for number, name in enumerate((BACKGROUND, *classes))
        if (place := places.get(name.lower())) is not None
    }
    start(rows)
    log.info("%d of %d classes start from the detector's.", len(rows.keys() - {0}), len(classes))


def _inherit(captioner: Captioner, card: ModelCard, earlier: ModelCard, origin: Path) -> None:
    old, new = load_weights(origin), captioner.state_dict()
    expected = _shapes(replace(earlier, recipe=card.recipe, widths=card.widths))
    if expected != {name: tensor.shape for name, tensor in old.items()}:
        raise VidgraphError(
            f"{origin} has other layers or feature widths than this variant. Give the variant the "
            f"`family`, `model` and `graph` in {origin}/model.json, and use the same extractors."
        )
    # Layers that depend on the classes are those whose shape changes with one class more.
    wider = _shapes(replace(card, classes=(*card.classes, "")))
    fresh = []
    for name, tensor in new.items():
        if card.classes != earlier.classes and wider[name] != tensor.shape:
            fresh.append(name)
        else:
            _corner(tensor, old[name]).copy_(old[name])
    added = len(card.vocabulary) - len(earlier.vocabulary)
    log.info("Starting from %s, with %d new words.", origin, added)
    if fresh:
        log.warning("The data has new object classes, so these start afresh: %s", ", ".join(fresh))


def _shapes(card: ModelCard) -> dict[str, torch.Size]:
    with torch.device("meta"):
        return {name: tensor.shape for name, tensor in build_captioner(card).state_dict().items()}


def _corner(larger: Tensor, smaller: Tensor) -> Tensor:
    """Old words keep their ids, so their rows lead."""
    return larger[tuple(slice(size) for size in smaller.shape)]
