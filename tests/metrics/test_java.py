import json
import sys
import zipfile

import pytest

from tests.metrics.test_captions import corpus_entry
from vidgraph.errors import VidgraphError
from vidgraph.metrics import java, spice, spice_jars
from vidgraph.metrics.captions import CaptionScores
from vidgraph.metrics.meteor import running_meteor
from vidgraph.metrics.specs import METRICS
from vidgraph.metrics.spice import spice_scores
from vidgraph.metrics.tokenizer import tokenize
from vidgraph.settings.config import ScoreSettings


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'Could not reserve the heap' >&2; exit 1", "exit code 1.\nCould not reserve"),
        ("kill -9 $$", "killed by signal 9"),
        ("head -n 1", "gave 1 lines for 4"),
        ("exec sleep 60", "had not finished"),
    ],
)
def test_a_java_that_fails_gives_a_message(fake_java, monkeypatch, script, message):
    fake_java(script)
    if "sleep" in script:
        monkeypatch.setattr(java, "START_SECONDS", 0.1)
        monkeypatch.setattr(java, "SECONDS_A_LINE", 0)
    with pytest.raises(VidgraphError, match=message):
        tokenize(["a dog", "a cat"])


def test_a_missing_java_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(VidgraphError, match="openjdk=11"):
        tokenize(["a dog"])


def test_java_is_stopped_when_the_work_beside_it_fails(fake_java):
    fake_java("exec sleep 60")
    with pytest.raises(KeyboardInterrupt), java.running_java("A task", []) as job:
        raise KeyboardInterrupt
    assert job.process.returncode == -9


def test_meteor_that_answers_nonsense_gives_a_message(fake_java, without_paraphrases):
    fake_java("cat")
    with running_meteor([("a", ("b",))]) as wait, pytest.raises(VidgraphError, match="answered"):
        wait()


def test_a_locale_with_decimal_commas_changes_nothing(monkeypatch, without_paraphrases):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    monkeypatch.setenv("LC_ALL", "C")
    with running_meteor([("café olé", ("café olé olá",))]) as wait:
        [statistics] = wait()
    assert list(statistics[:2]) == [2, 3]
    assert list(statistics[-2:]) == [2, 2]


def test_spice_goes_on_from_its_saved_progress(monkeypatch, tmp_path):
    runs = []

    def run(pairs, *_):
        runs.append([caption for caption, _ in pairs])
        if len(runs) == 2:
            raise KeyboardInterrupt
        return [len(caption) / 8 for caption, _ in pairs]

    monkeypatch.setattr(spice, "_run", run)
    monkeypatch.setattr(spice, "_PAIRS_A_RUN", 2)
    pairs = [(caption, ("said",)) for caption in ("a", "bb", "ccc")]
    with pytest.raises(KeyboardInterrupt):
        spice_scores(pairs, [], tmp_path)
    (tmp_path / "spice-damaged.json").write_text("{")
    other_references = ("a", ("else",))
    scores = spice_scores([*pairs[::-1], other_references], [], tmp_path)
    assert list(scores) == [0.375, 0.25, 0.125, 0.125]
    assert runs == [["a", "bb"], ["ccc"], ["ccc", "a"]]


def test_spice_scores_come_back_in_the_order_of_the_pairs(fake_java, tmp_path):
    answer = [{"image_id": n, "scores": {"All": {"f": f}}} for n, f in [(1, 0.25), (0, 0)]]
    fake_java(f'while [ "$1" != -out ]; do shift; done; echo \'{json.dumps(answer)}\' > "$2"')
    pairs = [("a", ("b",)), ("c", ("d",))]
    assert list(spice_scores(pairs, [tmp_path])) == [0, 0.25]
    with pytest.raises(VidgraphError, match="without a score for every caption"):
        spice_scores([*pairs, ("e", ("f",))], [tmp_path])


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A file in place of Stanford's download."""
    archive, jar = tmp_path / "release.zip", tmp_path / "any.jar"
    with zipfile.ZipFile(jar, "w") as inner:
        inner.writestr("Main.class", "the class")
    with zipfile.ZipFile(archive, "w") as outer:
        for name in spice_jars.JARS:
            outer.write(jar, f"{spice_jars.RELEASE}/{name}")
    monkeypatch.setattr(spice_jars, "ADDRESS", archive.as_uri())
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    return archive


def test_spice_jars_are_fetched_once(release):
    jars = spice_jars.find_spice_jars("fetch")
    release.unlink()
    assert spice_jars.find_spice_jars("fetch") == jars
    assert zipfile.ZipFile(jars[1]).read("Main.class") == b"the class"


@pytest.mark.parametrize(
    "damage", [lambda data: data[:200], lambda data: data.replace(b"the class", b"the glass")]
)
def test_a_damaged_download_leaves_no_jars(release, tmp_path, damage):
    release.write_bytes(damage(release.read_bytes()))
    with pytest.raises(VidgraphError, match="damaged"):
        spice_jars.find_spice_jars("fetch")
    assert not list((tmp_path / "cache").rglob("*.jar"))


def test_only_the_jars_of_a_download_are_kept(release, tmp_path):
    spice_jars.find_spice_jars("fetch")
    kept = [f.name for f in (tmp_path / "cache").rglob("*") if f.is_file() and f.stat().st_size]
    assert sorted(kept) == sorted(spice_jars.JARS)


def test_a_damaged_download_is_fetched_again(release):
    whole = release.read_bytes()
    release.write_bytes(whole[:200])
    with pytest.raises(VidgraphError, match="damaged"):
        spice_jars.find_spice_jars("fetch")
    release.write_bytes(whole)
    assert all(map(zipfile.is_zipfile, spice_jars.find_spice_jars("fetch")))


def test_jars_that_an_earlier_release_fetched_are_used_with_nothing_written(release, tmp_path):
    folder = tmp_path / "cache" / "spice"
    zipfile.ZipFile(release).extractall(folder)
    release.unlink()
    before = sorted((tmp_path / "cache").rglob("*"))
    [jar, _] = spice_jars.find_spice_jars("fetch")
    assert jar == folder / "stanford-corenlp-full-2015-12-09" / "stanford-corenlp-3.6.0.jar"
    assert sorted((tmp_path / "cache").rglob("*")) == before


def test_a_failed_download_says_how_to_do_without_it(release):
    release.unlink()
    with pytest.raises(VidgraphError, match="in place of `fetch`"):
        spice_jars.find_spice_jars("fetch")


def test_a_cache_that_cannot_be_written_says_what_to_set(release, tmp_path):
    (tmp_path / "cache").write_text("A file, since permissions don't stop root.")
    with pytest.raises(VidgraphError, match="Set VIDGRAPH_CACHE"):
        spice_jars.find_spice_jars("fetch")


def test_spice_is_scored_with_the_jars_that_the_settings_name(release, fake_java, monkeypatch):
    answer = [{"image_id": n, "scores": {"All": {"f": f}}} for n, f in [(0, 0.5), (1, 0.25)]]
    fake_java(
        'case "$*" in *3.6.0-models.jar*) ;; *) exec cat;; esac\n'
        f'while [ "$1" != -out ]; do shift; done; echo \'{json.dumps(answer)}\' > "$2"'
    )
    monkeypatch.setitem(METRICS, "METEOR", METRICS["ROUGE-L"])
    entry = corpus_entry({"c": ["a"], "d": ["b"]})
    assert CaptionScores([entry], ScoreSettings("fetch")).outcomes(entry)["SPICE"].percent == 37.5


def test_a_folder_without_the_jars_names_them(tmp_path):
    with pytest.raises(VidgraphError, match="stanford-corenlp-3.6.0-models.jar"):
        spice_jars.find_spice_jars(str(tmp_path))
