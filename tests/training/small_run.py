"""A results folder with random features, on which the training stage runs in a moment."""

from dataclasses import replace

import numpy as np

from vidgraph.corpus.types import Box, Caption, Clip, Corpus
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.io.store_writer import StoreWriter
from vidgraph.layout import Layout
from vidgraph.models.recipe import Recipe
from vidgraph.settings.config import Machine
from vidgraph.settings.fields import build, merge
from vidgraph.stages import train

LAYOUT = Layout("small")
WIDTHS = {"word_width": 4, "hidden_width": 4, "graph_width": 4, "attention_width": 4}
SMALL = {
    "text": {"min_count": 1},
    "model": WIDTHS | {"position_width": 2, "visual_words": 2},
    "critic": {"width": 4, "steps": 2},
    "train": {"epochs": 3, "batch_size": 4, "captions_per_clip": 2, "learning_rate": 0.02},
}
DLSG = {"critic": {"enabled": True}}
HAST = {"family": "hast", "graph": {"initial": "knn", "neighbours": 2}}
# In a frame of 100 x 50 pixels: the left half, the right half, and nearly the left half.
BOXES = np.array([[0, 0, 0.5, 1], [0.5, 0, 1, 1], [0, 0, 0.45, 1]], np.float32)


def write_run(animals=("dog", "cat")):
    """Into the current folder: 6 training clips with 3 captions each, and 2 of each other split."""
    clips = []
    for number, split in enumerate(["train"] * 6 + ["val"] * 2 + ["test"] * 2):
        animal = animals[number % 2]
        box = Box((0, 0, 50, 50), (animal,), (1,), frame=1)
        texts = (f"a {animal}", f"the {animal} runs", f"one {animal} runs far away")
        captions = tuple(Caption(text, tuple(text.split()), (box,)) for text in texts)
        clips.append(Clip(f"clip{number}", f"clip{number}", split, captions))
    corpus = Corpus(tuple(clips), "made up", classes=tuple(animals))
    corpus.save(LAYOUT.usable)
    random = np.random.default_rng(0)
    for stage in ("regions", "appearance", "motion", "knn"):
        writer = StoreWriter(LAYOUT.store(stage, "000"), {}, {clip.id: "key" for clip in clips})
        for number, clip in enumerate(clips):
            writer.add(clip.id, _arrays(stage, 2 + number % 2, random))
        writer.finish()
    LAYOUT.classes.mkdir(exist_ok=True)
    DetectorClasses(["dog"], np.ones((1, 5)), np.zeros(1)).save(LAYOUT.classes)
    return corpus


def _arrays(stage, rows, random):
    if stage == "knn":
        return {"neighbours": np.tile(np.array([[4, 5], [3, 5], [3, 4]], np.int16), (2, 1, 1))}
    if stage != "regions":
        return {"features": random.random((rows, 3)).astype(np.float16)}
    return {
        "features": random.random((2, 3, 5)).astype(np.float16),
        "boxes": np.stack([BOXES, BOXES]),
        "classes": np.zeros((2, 3), np.int16),
        "scores": np.array([[0.9, 0.8, 0.1]] * 2, np.float32),
        "size": np.array([100, 50], np.float32),
        "times": np.array([0.5, 1.5], np.float32),
    }


def recipe_of(*changes):
    settings = SMALL
    for change in changes:
        settings = merge(settings, change)
    return build(Recipe, settings)


def fit(variant, *changes, identity="same", **machine):
    machine = replace(Machine(device="cpu"), **machine)
    train.run("small", variant, 0, ("000",), recipe_of(*changes), 0.2, identity, machine)
    return LAYOUT.trained(variant, 0)
