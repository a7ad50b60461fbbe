import json
import random
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidgraph.corpus.read import require_splits
from vidgraph.corpus.splits import assign_splits, hashed_split, split_corpus
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.settings.data import DataSettings


def videos(count, first=1, copy=""):
    """Maps each name to its content."""
    return {f"{n:03}{copy}.mp4": f"film {n}" for n in range(first, first + count)}


def corpus_of(contents, split=lambda name: ""):
    clips = tuple(Clip(name, name, split(name), ()) for name in contents)
    return Corpus(clips, "", files={name: name for name in contents})


def split(contents, folder=None, save=True):
    corpus = split_corpus(corpus_of(contents), contents, folder, save)
    return {clip.video: clip.split for clip in corpus.clips}


def finished_by_hash(folder, contents):
    """Leaves what a run of 0.2 leaves, and returns its split."""
    corpus_of(contents, hashed_split).save(folder / "corpus.json")
    return {name: hashed_split(name) for name in contents}


def test_the_hash_gives_about_80_10_10_and_never_changes():
    counts = Counter(hashed_split(f"clip{n}") for n in range(5000))
    assert counts == pytest.approx({"train": 4000, "val": 500, "test": 500}, abs=75)
    # By `printf NAME | sha256sum`: its first 16 digits, modulo 10.
    assert [hashed_split(name) for name in ("a", "clip14", "d")] == ["train", "val", "test"]


@given(st.text("aÉé01 -", min_size=1), st.sampled_from([".mp4", ".MOV"]))
def test_a_split_does_not_depend_on_how_the_name_is_spelled(name, extension):
    assert hashed_split(unicodedata.normalize("NFD", name) + extension) == hashed_split(name)


@pytest.mark.parametrize(
    ("count", "train", "held_out"), [(3, 1, 1), (6, 2, 2), (10, 6, 2), (24, 15, 3), (36, 22, 4)]
)
def test_every_split_gets_enough_by_the_fewest_departures_from_the_hash(count, train, held_out):
    least = Counter(train=train, val=held_out, test=held_out)
    for first in range(1, 5000, 50):
        made = split(videos(count, first))
        assert Counter(made.values()) >= least
        lacking = least - Counter(map(hashed_split, made))
        assert sum(made[name] != hashed_split(name) for name in made) == lacking.total()


def test_a_large_set_is_split_by_the_hash_alone():
    assert split(videos(1000)) == {name: hashed_split(name) for name in videos(1000)}


def test_copies_share_a_split_and_count_once_in_any_row_order():
    alone = split(videos(36))
    rows = [*(videos(36) | videos(36, copy=" (1)")).items()]
    random.Random(0).shuffle(rows)
    assert split(dict(rows)) == {name: alone[f"{name[:3]}.mp4"] for name, _ in rows}


def test_any_shared_key_joins_videos_even_through_a_third():
    keys = {name: [f"name:{name}"] for name in ("a", "clip14", "d")}  # Train, val and test.
    keys["a"] += ["source:1"]
    keys["clip14"] += ["source:1", "content:x"]
    keys["d"] += ["content:x"]
    assert len(set(assign_splits(keys, {}).values())) == 1
    assert assign_splits({"a": ["source:1"]}, {"source:1": "test"}) == {"a": "test"}


@given(st.randoms(use_true_random=True))
def test_a_video_keeps_its_split_whatever_happens_around_it(tmp_path_factory, chance):
    folder, contents = tmp_path_factory.mktemp("results"), videos(chance.randint(1, 12))
    first_split = {}  # By content.
    for step in range(1, 9):
        present = {name: film for name, film in contents.items() if chance.random() < 0.8}
        for name, made in split(present, folder).items():
            assert first_split.setdefault(present[name], made) == made
        one, other = chance.choices([*contents], k=2)
        match chance.choice(["add", "rename", "swap", "copy"]):
            case "add":
                contents |= videos(chance.randint(1, 9), 100 * step)
            case "rename":
                contents[f"renamed {step}"] = contents.pop(one)
            case "swap":
                contents[one], contents[other] = contents[other], contents[one]
            case "copy":
                contents[f"copy {step}"] = contents[one]


def test_an_edited_or_converted_video_keeps_its_split(tmp_path):
    before = split(videos(36), tmp_path)
    converted = {name.replace("mp4", "mkv"): f"new {name}" for name in videos(36)}
    assert [*split(converted | videos(200, 100), tmp_path).values()][:36] == [*before.values()]


def test_an_existing_project_keeps_its_split_and_new_videos_fill_it_up(tmp_path, caplog):
    before = finished_by_hash(tmp_path, videos(36))
    assert Counter(before.values()) == {"train": 33, "val": 1, "test": 2}
    assert split(videos(36), tmp_path) == before
    (tmp_path / "corpus.json").unlink()  # As a failed job would.
    after = split(videos(40), tmp_path)
    assert after.items() >= before.items() and not caplog.text
    assert Counter(after.values()) >= Counter(val=3, test=3)


def test_an_existing_leak_is_ended_once_and_only_its_videos_move(tmp_path, caplog):
    contents = videos(36) | videos(36, copy=" (1)")
    before, after = finished_by_hash(tmp_path, contents), split(contents, tmp_path)
    for pair in zip(videos(36), videos(36, copy=" (1)"), strict=True):
        assert after[pair[0]] == after[pair[1]] in map(before.get, pair)
    assert Counter(after[name] for name in videos(36)) >= Counter(val=2, test=2)
    assert f"their copies ({len(after.items() - before.items())})" in caplog.text
    caplog.clear()
    assert split(contents, tmp_path) == after and not caplog.text


def test_a_test_video_that_becomes_a_copy_of_a_training_video_joins_it(tmp_path, caplog):
    split({"a": "1", "clip14": "2", "d": "3"}, tmp_path)
    assert split({"a": "1", "clip14": "2", "d": "1"}, tmp_path)["d"] == "train"
    assert '"d" moves from test to train, with "a"' in caplog.text


def test_a_users_own_split_stays_and_is_not_recorded(tmp_path):
    contents = videos(12) | {"copy": "film 1"}
    own = corpus_of(contents, lambda name: {"copy": "test", "002.mp4": "val"}.get(name, "train"))
    read = split_corpus(own, contents, tmp_path, save=True)
    assert (read.clips, read.leaks) == (own.clips, {"copy": "001.mp4"})
    own.save(tmp_path / "corpus.json")
    assert split(contents, tmp_path) == split(contents)  # Once the user has removed the column.


def test_a_dry_run_writes_nothing(tmp_path):
    assert split(videos(36), tmp_path / "own", save=False) == split(videos(36))
    assert not any(tmp_path.iterdir())


def test_runs_at_once_agree_with_each_other_and_with_the_record(tmp_path):
    sets = [videos(10, first) for first in range(1, 41, 5)]
    with ThreadPoolExecutor(len(sets)) as pool:
        made = list(pool.map(lambda contents: split(contents, tmp_path), sets))
    whole = split(videos(45), tmp_path)
    assert all(own.items() <= whole.items() for own in made)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"splits": {"name:a": "tset"}}, "must map"), ({"version": 9}, "Upgrade")],
)
def test_a_record_that_cannot_be_read_is_not_replaced(tmp_path, change, message):
    split(videos(9), tmp_path)
    path = tmp_path / "splits.json"
    path.write_text(text := json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(VidgraphError, match=f"splits.json.*{message}"):
        split(videos(10), tmp_path)
    assert path.read_text() == text


def test_imported_features_are_split_by_name_alone():
    corpus = split_corpus(replace(corpus_of(videos(36)), files={}), {})
    assert {clip.video: clip.split for clip in corpus.clips} == split(videos(36))


def test_too_few_distinct_videos_stop_a_run_with_the_cure():
    contents = videos(2) | videos(2, copy=" (1)")
    with pytest.raises(VidgraphError, match="val or test. Add videos that are not copies"):
        require_splits(split_corpus(corpus_of(contents), contents), DataSettings())


@pytest.mark.parametrize("failure", ["", "<html>Not found</html>", '{"error": 429}'])
def test_failed_downloads_are_not_copies_of_each_other(tmp_path, monkeypatch, failure):
    monkeypatch.chdir(tmp_path)
    repaired = videos(100)
    broken = dict.fromkeys([*repaired][:30], "one hash")
    for name in broken:
        (tmp_path / name).write_text(failure)
    split(repaired | broken, tmp_path)
    assert split(repaired, tmp_path) == split(repaired)


def cut_from(films, clips=5):
    """Maps the names of each film's clips to the film."""
    return {f"{film}-{n}.mp4": f"in/{film}.mp4" for film in films for n in range(clips)}


def split_by_source(sources, folder=None):
    """Returns the clips' splits, each source's, and what the run says of them."""
    corpus = replace(corpus_of(sources), sources=sources)
    corpus = split_corpus(corpus, {name: name for name in sources}, folder, save=True)
    splits, by_source = {clip.video: clip.split for clip in corpus.clips}, {}
    for name, source in sources.items():
        by_source.setdefault(source, set()).add(splits[name])
    return splits, by_source, corpus.reading[-1]


def test_the_clips_of_one_source_share_a_split_even_when_it_is_cut_anew(tmp_path):
    _, before, _ = split_by_source(cut_from(range(10)), tmp_path)
    assert all(len(own) == 1 for own in before.values())
    assert Counter(own for [own] in before.values()) == {"train": 6, "val": 2, "test": 2}
    renamed = {f"new {name}": source for name, source in cut_from(range(30), 7).items()}
    assert split_by_source(renamed, tmp_path)[1].items() >= before.items()


@pytest.mark.parametrize("films", ["a", "ab"])
def test_too_few_sources_are_split_by_clip_with_a_warning(films):
    splits, _, said = split_by_source(cut_from(films))
    assert splits == split({name: name for name in splits}) and "inflates the scores" in said


@pytest.mark.parametrize("earlier_run", [finished_by_hash, lambda at, names: split(names, at)])
def test_a_project_that_already_named_its_sources_keeps_its_split(tmp_path, earlier_run):
    sources = cut_from(range(12))
    before = earlier_run(tmp_path, {name: name for name in sources})
    for _ in range(2):
        after, by_source, said = split_by_source(sources | cut_from("xyz"), tmp_path)
        assert after.items() >= before.items() and "since an earlier run" in said
        assert [len(by_source[f"in/{film}.mp4"]) for film in "xyz"] == [1, 1, 1]
