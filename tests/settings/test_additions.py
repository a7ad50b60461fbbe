"""A new paper or data set changes no code that is there."""

from pathlib import Path
from pkgutil import resolve_name

import jsonschema
import pytest

from tools.reference import page, schema
from vidgraph.corpus.read import read_corpus
from vidgraph.corpus.readers import READERS, find_annotations
from vidgraph.errors import VidgraphError
from vidgraph.project import variants
from vidgraph.project.load import project_from

THIRD_PAPER = """
third:
  title: The Third
  full_model: third-full
  recipe: {family: temporal-attention, train: {epochs: 11}}
  variants:
    third-full: {extends: third}
    third-narrow: {extends: third-full, model: {hidden_width: 16}}
"""
TOY_READER = """
from vidgraph.corpus.annotations import Annotations, ReaderSpec
from vidgraph.corpus.types import Caption, Clip, Corpus

def read_toy(files):
    lines = (line.split("=") for line in files["lines"][0].read_text().splitlines()[1:])
    clips = (Clip(name, name, "train", (Caption(text),)) for name, text in lines)
    return Annotations(Corpus(tuple(clips), "toy"))

READER = ReaderSpec(read_toy, parts={"lines": "TOY$"}, expected="toy.txt")
"""


@pytest.fixture
def third_paper(tmp_path, monkeypatch):
    (path := tmp_path / "papers.yaml").write_text(variants.PAPERS_FILE.read_text() + THIRD_PAPER)
    monkeypatch.setattr(variants, "PAPERS_FILE", path)
    variants.papers.cache_clear()
    yield
    variants.papers.cache_clear()


def test_a_third_paper_is_only_data(third_paper):
    values = {
        "papers": ["third"],
        "third": {"train": {"batch_size": 5}},
        "variants": {"mine": {"extends": "third"}},
    }
    [dataset] = project_from(values, "x").datasets.values()
    assert dataset.chosen == ("third-full", "third-narrow", "mine")
    assert {dataset.variants[name].paper for name in dataset.chosen} == {"third"}
    recipe = dataset.variants["third-narrow"].recipe
    assert (recipe.train.epochs, recipe.train.batch_size, recipe.model.hidden_width) == (11, 5, 16)
    assert (dataset.full_models["dlsg"], dataset.full_models["third"]) == ("d-lsg", "third-full")
    assert dataset.scored_on_boxes == ("hast",)
    jsonschema.validate(values, schema())
    assert "| `train.epochs` | `60` | `40` | `2` | `11` |" in page()
    with pytest.raises(VidgraphError, match="closest: third"):
        project_from({"thrid": {}}, "x")


def test_a_data_set_is_one_file_and_one_line(tmp_path, monkeypatch):
    Path("toy_reader.py").write_text(TOY_READER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(READERS, "toy", resolve_name("toy_reader:READER"))

    Path("toy.txt").write_text("TOY\na=a dog runs\n")
    values = {"data": {"kind": "toy", "captions": "toy.txt"}}
    data = project_from(values, "x").datasets["own-videos"].config.data
    [clip] = read_corpus(data, need_videos=False, skip_missing=False).clips
    assert (clip.id, clip.captions[0].text) == ("a", "a dog runs")
    assert find_annotations(Path("toy.txt")).kind == "toy"
    jsonschema.validate(values, schema())
