import hashlib
import os
import shutil

import pytest

from vidgraph.cache import file_hashes
from vidgraph.cache.file_hashes import FileHashes
from vidgraph.cache.fingerprint import content_hash
from vidgraph.errors import VidgraphError

SIZE = 200_000


def edit_in_place(path, place=SIZE // 4):
    """Changes one byte, and keeps the file's size and date."""
    status = path.stat()
    with path.open("r+b") as stream:
        stream.seek(place)
        stream.write(bytes([os.pread(stream.fileno(), 1, place)[0] ^ 255]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def picture(tmp_path):
    (path := tmp_path / "a.bmp").write_bytes(bytes(SIZE))
    return path


def test_hashes_are_equal_exactly_when_the_contents_are(picture, tmp_path):
    copy, other = (shutil.copy2(picture, tmp_path / name) for name in ("b.bmp", "c.bmp"))
    edit_in_place(other)
    found = FileHashes().of_videos(map(str, [picture, copy, other, tmp_path / "absent.bmp"]))
    first, second, third, absent = found.values()
    assert first == second == hashlib.sha256(bytes(SIZE)).hexdigest()[:16]
    assert third == content_hash(other) != first and absent == ""


def test_only_a_changed_file_is_read_again(picture, tmp_path, monkeypatch):
    (frames := tmp_path / "frames").mkdir()
    frame, _ = (shutil.copy(picture, frames / name) for name in ("1.bmp", "2.bmp"))
    names, cache, read = [str(picture), str(frames)], tmp_path / "hashes.json", []
    before = FileHashes(cache).of_videos(names)
    for reader in ("file_digest", "content_hash"):
        monkeypatch.setattr(file_hashes, reader, lambda p: read.append(p) or content_hash(p))

    assert FileHashes(cache).of_videos(names) == before and not read
    edit_in_place(frame)
    assert FileHashes(cache).of(frames) != before[str(frames)] and read == [frames]


def test_a_cache_that_is_only_read_is_not_written(picture, tmp_path):
    FileHashes(tmp_path / "hashes.json", save=False).of_videos([str(picture)])
    assert [*tmp_path.iterdir()] == [picture]


def test_a_pipe_with_a_videos_name_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(pipe := tmp_path / "x.mp4")
    assert FileHashes().of_videos([str(pipe)]) == {str(pipe): ""}
    with pytest.raises(VidgraphError, match="x.mp4: It is a pipe"):
        content_hash(pipe)
