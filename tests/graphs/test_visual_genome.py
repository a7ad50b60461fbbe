import json

import numpy as np
import pytest

from vidgraph.errors import VidgraphError
from vidgraph.graphs.relation_examples import match_regions
from vidgraph.graphs.visual_genome import read_visual_genome

# The releases differ in `name` and `names`, and have more fields than we read.
MAN = {"name": "man", "x": 10, "y": 20, "w": 30, "h": 40, "object_id": 1, "synsets": []}
HORSE = {"names": ["horse"], "x": 0, "y": 5, "w": 1, "h": 2.5, "object_id": 2}
RIDING = {"predicate": " Sitting  ON", "subject": MAN, "object": HORSE, "relationship_id": 9}
ENTRIES = [
    {"relationships": [RIDING], "image_id": 1},
    {"relationships": [], "image_id": 2},
    {"relationships": [RIDING, RIDING], "image_id": 2300000},
]
TEXT = json.dumps(ENTRIES)


@pytest.fixture
def genome(tmp_path):
    folder = tmp_path / "visual genome"
    for path in (folder / "VG_100K_2" / "1.jpg", tmp_path / "elsewhere" / "2300000.jpg"):
        path.parent.mkdir(parents=True)
        path.touch()
    (folder / "VG_100K").symlink_to(tmp_path / "elsewhere")
    (folder / "loop").symlink_to(folder)
    (folder / "relationships.json").write_text(TEXT)
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_relationships_are_read_with_their_images(genome, encoding):
    (genome / "relationships.json").write_text(TEXT, encoding=encoding)
    first, second = read_visual_genome(genome)
    assert first.predicates == ("sitting on",)
    assert first.boxes.tolist() == [[[10, 20, 40, 60], [0, 5, 1, 7.5]]]
    assert first.path == genome / "VG_100K_2" / "1.jpg"
    assert second.path == genome / "VG_100K" / "2300000.jpg"


def test_a_limit_leaves_the_rest_of_the_file_unread(genome):
    (genome / "relationships.json").write_text(TEXT[:-1] + " " * 200_000 + "nonsense")
    assert [image.id for image in read_visual_genome(genome, 2)] == ["1", "2300000"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-40], "entry 3: cut short"),
        ("", "entry 1: cut short"),
        ("{}", "lists no relationship"),
        ("[[1]]", "entry 1: a value of the wrong kind"),
        (TEXT.replace('"w": 30', '"w": "wide"'), "entry 1: a value of the wrong kind"),
        (TEXT.replace('"w": 30', '"width": 30'), "entry 1: no 'w'"),
        (TEXT.replace("2300000", "7"), "lacks 1 of the 2 images .* 7.jpg"),
    ],
)
def test_a_fault_is_named_with_its_place(genome, text, message):
    (genome / "relationships.json").write_text(text)
    with pytest.raises(VidgraphError, match=message):
        read_visual_genome(genome)


def test_a_wrong_folder_names_the_setting(tmp_path):
    with pytest.raises(VidgraphError, match="relations.folder"):
        read_visual_genome(tmp_path)


def test_a_weak_region_on_an_annotated_object_is_kept_and_paired():
    left, right, speck = [0, 0, 0.5, 1], [0.5, 0, 1, 1], [0, 0, 0.1, 0.1]
    regions = {
        "boxes": np.float32([[right, *[speck] * 10, left, left]]),
        "features": np.arange(13, dtype=np.float16).reshape(1, 13, 1),
        "scores": np.float32([[*np.linspace(0.9, 0.1, 12), -1]]),
    }
    nowhere = [150, 80, 160, 90]
    annotated = np.float32([[nowhere, [0, 0, 95, 100]], [[0, 0, 95, 100], [105, 0, 200, 100]]])
    entry = match_regions(regions, (200, 100), annotated)
    assert entry["features"].ravel().tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 8, 11]
    assert entry["pairs"].tolist() == [[9, 0, 1]]
