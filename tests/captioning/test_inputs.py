from pathlib import Path

from vidgraph.captioning.inputs import find_videos
from vidgraph.captioning.names import distinct_names


def test_folders_give_their_videos_and_no_two_share_an_output_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/sub").mkdir(parents=True)
    Path("empty").mkdir()
    for name in ("a.avi", "a.MP4", "._a.avi", "notes.txt", "sub/b.1.mkv"):
        Path("in", name).touch()
    Path("in/a.captioned.mp4").touch(), Path("in/a.000.png").touch()
    stems, problems = find_videos(map(Path, ["in", "in/a.avi", "empty", "absent.mp4"]))
    assert {str(path): name for path, name in distinct_names(stems).items()} == {
        "in/a.MP4": "a",
        "in/a.avi": "a-2",
        "in/sub/b.1.mkv": "sub/b.1",
    }
    assert [problem.partition(":")[0] for problem in problems.values()] == ["empty", "absent.mp4"]


def test_an_export_among_the_videos_is_passed_over_unless_it_is_named(tmp_path):
    (tmp_path / "clips/.vidgraph").mkdir(parents=True)
    for name in ("a.mp4", "clips/a-0.mp4", "clips/.vidgraph/export.json"):
        (tmp_path / name).touch()
    assert [*find_videos([tmp_path])[0]] == [tmp_path / "a.mp4"]
    assert [*find_videos([tmp_path / "clips"])[0]] == [tmp_path / "clips/a-0.mp4"]


def test_what_a_folder_holds_beside_videos_is_named(tmp_path, caplog):
    caplog.set_level("INFO", "vidgraph")
    for name in ("a.mp4", "a.txt", "b.h265", "c.webp"):
        (tmp_path / name).touch()
    assert [*find_videos([tmp_path])[0]] == [tmp_path / "a.mp4"]
    assert "extension: b.h265, c.webp, a.txt." in caplog.text
