"""A tiny run through the real stages. Its captioners are untrained, so they say arbitrary words."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import timm
import torch
from safetensors.torch import save_file

from tests.layout import Layout
from tests.models.own_class import SUBSETS, write_own_class
from tests.tiny_models import save_detector, save_tiny
from tests.video.numbered import H264, ffmpeg
from vidgraph.cache.store import Store
from vidgraph.corpus.types import Box, Clip, Corpus
from vidgraph.corpus.vocabulary import Vocabulary
from vidgraph.features.extractors import run_of
from vidgraph.features.motion.training import train_motion
from vidgraph.features.regions.training import train_detector
from vidgraph.features.shards import extract_shard
from vidgraph.features.timm_encoder import make_folder
from vidgraph.graphs import GRAPHS
from vidgraph.graphs.relations import RelationClassifier
from vidgraph.graphs.shards import graph_shard
from vidgraph.models.assemble import assemble
from vidgraph.models.batches import Features
from vidgraph.models.card import FAMILY_FILE, ExtractionRecipe, ModelCard
from vidgraph.models.families import build_recipe, own_file, stages_read
from vidgraph.models.inference import family_class
from vidgraph.models.lexicon import Lexicon
from vidgraph.settings.data import SamplingSettings
from vidgraph.settings.extractors import (
    AppearanceSettings,
    MotionSettings,
    NetworkTrainingSettings,
    RegionSettings,
)
from vidgraph.video.shards import decode_shard, sample_shard
from vidgraph.weights.network_folder import NetworkRecord, record_of

CPU, KEPT, MIN_SCORE = torch.device("cpu"), 3, 0.0
SAMPLING = SamplingSettings(frames=3, rows_per_second=2, max_rows=4, short_side=40, jpeg_quality=60)
MOTION = MotionSettings("trained", frames=4, stride=2, size=32)
REGIONS = RegionSettings("trained", count=4, short_side=48)
WORDS = ["cat", "dog", "ball", "box"]
VARIANTS = {
    "dlsg": {"family": "dlsg"},
    "knn": {"family": "hast", "graph": {"initial": "knn", "neighbours": 2}},
    "relation": {"family": "hast", "graph": {"initial": "relation", "neighbours": 2}},
}


def make_corpus(video):
    objects = (Box((8, 8, 40, 40), ("cat",), frame=1),)
    whole = Clip("whole", "a", "train", (), objects=objects, action="runs")
    part = Clip("part", "a", "train", (), 0.5, 1.5, action="sits")
    return Corpus((whole, part), "a test", box_frames=3, files={"a": str(video)})


def make_networks(layout, corpus, frames):
    one_step = NetworkTrainingSettings(steps=2, batch_size=2)
    train_detector(corpus, frames, REGIONS, one_step, layout.network("regions"), CPU)
    train_motion(corpus, frames, MOTION, one_step, layout.network("motion"), CPU)
    weights = layout.root / "resnet.safetensors"
    save_file(timm.create_model("test_resnet").state_dict(), weights)
    appearance = AppearanceSettings("timm", "test_resnet", str(weights))
    layout.network("appearance").mkdir()
    make_folder(appearance, layout.network("appearance"))
    settings = {"regions": REGIONS, "motion": MOTION, "appearance": appearance}
    return [record_of(stage, layout.network(stage), s) for stage, s in settings.items()]


def make_stores(layout, corpus):
    path = partial(layout.store, shard="000")
    clips = list(corpus.clips)
    decode_shard(corpus.files, path("index"), 60)
    sample_shard(corpus.files, clips, path("index"), path("frames"), SAMPLING, run_of(MOTION), 60)
    for record in make_networks(layout, corpus, Store([path("frames")])):
        record.save(layout.weights(record.stage))
        extract_shard(record, path("frames"), path(record.stage), "cpu")
    width = Store([path("regions")]).shape("whole", "features")[-1]
    layout.network("relations").mkdir()
    RelationClassifier(width, 8, ["near"]).save(layout.network("relations"))
    graphs = {"knn": None, "relation": layout.network("relations")}
    for stage, classifier in graphs.items():
        graph_shard(path("regions"), path(stage), KEPT, MIN_SCORE, "cpu", classifier)
    return {stage: Store([path(stage)]) for stage in ("regions", "appearance", "motion", *graphs)}


def make_model(layout, stores, variant, values):
    widths = {f"{name}_width": 10 for name in ("word", "hidden", "graph", "attention", "position")}
    recipe = build_recipe(values | {"model": widths, "text": {"max_words": 4}})
    read = {stage: stores[stage] for stage in stages_read(recipe)}
    vocabulary, objects = Vocabulary().extended([WORDS], 1), {word: word for word in WORDS}
    lexicon = Lexicon(
        vocabulary, Features(read, ModelCard(recipe, 0)).widths("whole"), tuple(WORDS), objects
    )
    card, trained = lexicon.added_to(ModelCard(recipe, MIN_SCORE)), Path("trained", variant)
    torch.manual_seed(0)
    card.save(trained)
    family_class(recipe).build_model(card).save_model(trained)
    if file := own_file(recipe.family):
        file.rename(trained / FAMILY_FILE)
    extraction = ExtractionRecipe(SAMPLING, run_of(MOTION), KEPT)
    decode = replace(recipe.decode, beam_size=2, length_penalty=2)
    networks = {
        stage: NetworkRecord.load(layout.weights(stage)) for stage in read if stage not in GRAPHS
    }
    relations = layout.network("relations") if "relation" in read else None
    assemble(
        trained, replace(recipe, decode=decode), extraction, networks, relations, Path(variant)
    )
    return Path(variant).absolute()


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    video = folder / "a.mp4"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=96x64:d=2", *H264.split(), video)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        layout, corpus = Layout("tiny"), make_corpus(video)
        stores = make_stores(layout, corpus)
        variants = VARIANTS | {name: write_own_class(name, SUBSETS[name]) for name in SUBSETS}
        models = {
            name: make_model(layout, stores, name, values) for name, values in variants.items()
        }
        stores = {s: Store([layout.store(s, "000").absolute()]) for s in stores}
    return SimpleNamespace(video=video, corpus=corpus, stores=stores, models=models)


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    captioner, detector = save_tiny("smolvlm", folder / "a"), save_detector("owlvit", folder / "b")
    return SimpleNamespace(captioner=str(captioner), detector=str(detector))


@pytest.fixture(autouse=True)
def _no_real_judge(monkeypatch):
    """Hints would download SigLIP 2."""
    monkeypatch.setattr("vidgraph.captioning.check.JUDGE", "./absent")


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    Path("in").mkdir()
