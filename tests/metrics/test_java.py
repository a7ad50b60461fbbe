import json
import sys
import zipfile

import pytest

from vidgraph.errors import VidgraphError
from vidgraph.metrics import java, spice_jars
from vidgraph.metrics.meteor import running_meteor
from vidgraph.metrics.spice import spice_scores
from vidgraph.metrics.tokenizer import tokenize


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


def test_a_folder_without_the_jars_names_them(tmp_path):
    with pytest.raises(VidgraphError, match="stanford-corenlp-3.6.0-models.jar"):
        spice_jars.find_spice_jars(str(tmp_path))
