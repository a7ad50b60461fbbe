"""The keys under which 0.2 stored costly results. If one changes, users lose that result.

The values came from the code of 0.2. Move the calls with the code, but never change a value.
"""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.corpus.samples import read_annotations, write_activitynet, write_msvd
from tests.features.releases import write_gvd, write_rmn
from vidgraph.cache.file_hashes import FileHashes
from vidgraph.cache.file_keys import FileKeys
from vidgraph.cache.keys import relations_key
from vidgraph.cache.pool import Pool
from vidgraph.cache.store import Store
from vidgraph.cache.store_writer import StoreWriter
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.features.importers.run import import_shard
from vidgraph.features.shards import extract_shard
from vidgraph.graphs.shards import graph_shard
from vidgraph.io.files import digest
from vidgraph.migrate.defaults import CHANGES
from vidgraph.migrate.fingerprint import fingerprint
from vidgraph.models.card import ModelCard
from vidgraph.project.load import project_from
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.extractors import RelationSettings
from vidgraph.video.shards import decode_shard, sample_shard
from vidgraph.weights.network_folder import NetworkRecord
from vidgraph.workflow.dataset import DatasetPlan
from vidgraph.workflow.params import Training

STORED = Path(__file__).with_name("version1")
NETWORKS = {
    "regions": {"extractor": "detr", "model": "facebook/detr-resnet-50", "count": 16},
    "appearance": {"extractor": "timm", "model": "resnet18.a1_in1k", "weights": "mine.pt"},
    "motion": {"extractor": "inflated", "model": "resnet18.a1_in1k", "frames": 2},
    "tokens": {},
    "boxes": {},
}
PINNED = {
    "index": ["df155bf57a17f97d", "f8e1c3c8e661cd33"],
    "frames": ["144710a0459191a0", "08bdf896d1e9038c"],
    "regions": ["d8736da3e5d2d594", "26106c06efb16a32"],
    "appearance": ["3c72d1b09b74951c", "26106c06efb16a32"],
    "motion": ["251d97a5c4ebbaee", "26106c06efb16a32"],
    "tokens": ["04e393f030059a4f", "26106c06efb16a32"],
    "boxes": ["48a0b55753a4a264", "26106c06efb16a32"],
    "knn": ["4eae4d9c751574bf", "d756b3b6bd821378"],
    "rmn": ["104c7c023009bef5", "c9a119269f90943c"],
    "gvd": ["c9afd8caf85342f5", "00f59260371b104f"],
    "generated": "5826aae6b20b01b5",
    "trained networks": ["3a9988a06428cf7a", "238fda1b2659cd2b"],
    "relations": "852e912b3ec2ccf2",
    "baseline": "7c93f9603d25df15",
    "d-lsg": "729aaa6cd1f086a0",
    "knn-hast": "9ace79655187c05a",
    "preset demo": "3ce4efe3baf7151b",
    "preset laptop": "a3ba3be6530ab4b3",
    "preset own-videos": "fe181f440378f901",
    "preset finetune": "6f965e8e120a9289",
    "preset msvd": "030ebee0cb5b3d29",
    "preset msrvtt": "43ca010c3fd13ae1",
    "preset activitynet": "9d0f8bb2c39aace6",
}


class Zeros:
    batch_size = 1

    def inputs(self, clip):
        return [0]

    def extract(self, clip, inputs):
        return {"features": np.zeros((1, 1), np.float16)}


class Migrated(FileKeys):
    """As in a project of 0.2, whose files have their legacy fingerprints as aliases."""

    def of(self, path, name=None):
        return fingerprint(path)


def record(stage):
    return NetworkRecord(stage, Path("anywhere"), "0123456789abcdef", True, NETWORKS[stage])


def keys_of(path):
    """Returns the name of a store's folder in its pool, and a digest of its entries' keys."""
    store = Store([path])
    assert len(store)
    return [Pool(Path()).folder_for(store.settings).name, digest({c: store.key(c) for c in store})]


def plan_of(folder, settings):
    [dataset] = project_from(settings, "a test").datasets.values()
    return DatasetPlan(dataset, folder / "results", FileHashes(folder / "hashes.json"))


def test_the_index_the_frames_and_the_features_keep_their_keys(tmp_path):
    Image.frombytes("RGB", (32, 32), bytes(range(256)) * 12).save(picture := tmp_path / "a.bmp")
    files, index, frames = {"a": str(picture)}, tmp_path / "index.h5", tmp_path / "frames.h5"
    decode_shard(files, index, 60, file_keys=Migrated())
    sampling, window = SamplingSettings(frames=2), MotionRun(2, 3, 32)
    sample_shard(
        files, [Clip("a", "a", "", ())], index, frames, sampling, window, 60, file_keys=Migrated()
    )
    for stage in NETWORKS:
        extract_shard(record(stage), frames, tmp_path / f"{stage}.h5", "cpu", extractor=Zeros())

    for store in ("index", "frames", *NETWORKS):
        assert keys_of(tmp_path / f"{store}.h5") == PINNED[store]


def test_a_graph_keeps_its_keys(tmp_path):
    graph_shard(STORED / "stores/regions.h5", tmp_path / "knn.h5", 2, 0.2, "cpu")
    assert keys_of(tmp_path / "knn.h5") == PINNED["knn"]


@pytest.mark.parametrize("kind", ["rmn", "gvd"])
def test_imported_features_keep_their_keys(kind, tmp_path):
    annotate, write = (write_msvd, write_rmn) if kind == "rmn" else (write_activitynet, write_gvd)
    corpus = read_annotations(annotate(tmp_path / "captions"))
    release = write(tmp_path / "release", corpus, frames=10)

    def writer_for(stage, settings, keys):
        return StoreWriter(tmp_path / f"{stage}.h5", settings, keys)

    import_shard(
        release, corpus, list(corpus.clips), writer_for, frames=10, regions=4, file_keys=Migrated()
    )
    assert keys_of(tmp_path / "regions.h5") == PINNED[kind]


def test_generated_clips_and_their_networks_keep_their_keys(tmp_path):
    plan = plan_of(tmp_path, {"preset": "demo"})
    assert plan.generated_key == PINNED["generated"]
    networks = [plan.networks.kept(name).name for name in ("regions", "motion")]
    assert networks == PINNED["trained networks"]


def test_the_relation_classifier_keeps_its_key():
    settings = RelationSettings(folder="anywhere", width=8)
    key = relations_key(1, settings, "labels", record("regions").digest, NETWORKS["regions"])
    assert key == PINNED["relations"]


@pytest.mark.parametrize("variant", ["baseline", "d-lsg", "knn-hast"])
def test_a_training_keeps_its_key(variant):
    recipe = ModelCard.load(STORED / "models" / variant).recipe
    stores = {path.stem: Store([path]) for path in (STORED / "stores").glob("*.h5")}
    corpus, classes = Corpus.load(STORED / "usable.json"), STORED / "models/baseline"
    assert Training.of(recipe, 0.2).key(1, corpus, stores, classes, None) == PINNED[variant]


def test_the_presets_keep_their_trainings(tmp_path):
    """A default that changes needs a migration, which records the earlier value as an override."""
    earlier = {change.place: change.old for change in CHANGES if change.layout > 3}
    for preset in ("demo", "laptop", "own-videos", "finetune", "msvd", "msrvtt", "activitynet"):
        trainings = plan_of(tmp_path, {"preset": preset} | earlier).models.trainings
        names = ("baseline", "lsg", "d-lsg", "knn-hast", "rg-hast", "temporal-attention", "vlm")
        assert digest([vars(trainings[name]) for name in names]) == PINNED[f"preset {preset}"]
