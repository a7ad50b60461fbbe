import errno
import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import constants

from vidgraph.errors import VidgraphError
from vidgraph.features.hub import model_file
from vidgraph.io import download as module
from vidgraph.io.download import download

CONTENT = bytes(range(250)) * 4


def finished(cache):
    return list(cache.glob("downloads/*.bin"))


def test_a_file_is_asked_for_once_even_by_jobs_that_start_together(server):
    address = server.offer("weights.bin", CONTENT)
    with ThreadPoolExecutor(4) as jobs:
        assert [path.read_bytes() for path in jobs.map(download, [address] * 4)] == [CONTENT] * 4
    assert len(server.ranges) == 1


def test_a_broken_download_is_an_error_and_the_next_run_resumes_it(server, cache):
    address, server.breaks_after = server.offer("weights.bin", CONTENT), 100
    with pytest.raises(VidgraphError, match=r"weights.bin .it broke off after 300 of 1000 bytes"):
        download(address)
    assert not finished(cache)
    server.breaks_after = None
    assert download(address).read_bytes() == CONTENT
    assert server.ranges == [None, "bytes=100-", "bytes=200-", "bytes=300-"]


@pytest.mark.parametrize("change", ["new content", "no ranges", "whole but unnamed"])
def test_a_download_that_cannot_resume_starts_again(server, cache, change):
    address, server.breaks_after = server.offer("weights.bin", CONTENT), 100
    with pytest.raises(VidgraphError):
        download(address)
    server.breaks_after = None
    if change == "new content":
        server.offer("weights.bin", CONTENT[::-1])
    elif change == "no ranges":
        server.resumes = False
    else:
        next(cache.glob("downloads/*.part")).write_bytes(CONTENT)
    assert download(address).read_bytes() == server.files["/weights.bin"]


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_a_file_with_the_wrong_hash_is_discarded(server, cache, algorithm):
    checksum = f"#{algorithm}={hashlib.new(algorithm, CONTENT).hexdigest()[:6]}"
    address = server.offer("weights.bin", CONTENT[::-1]) + checksum
    with pytest.raises(VidgraphError, match="discarded"):
        download(address)
    assert not finished(cache)
    server.offer("weights.bin", CONTENT)
    assert download(address).read_bytes() == CONTENT


def test_a_missing_file_is_not_asked_for_again(server):
    with pytest.raises(VidgraphError, match=r"(?s)absent.bin \(HTTP Error 404.*set `weights`"):
        download(f"{server.address}/absent.bin")
    assert len(server.ranges) == 1


def test_a_full_disk_is_not_blamed_on_the_address(server, cache, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(module, "_transfer", full)
    with pytest.raises(VidgraphError, match="disk or your quota is full"):
        download(server.offer("weights.bin", CONTENT))


@pytest.fixture(params=["own blob", "shared blob"])
def hub_blob(request, tmp_path, monkeypatch):
    """A file of `maker/model` in huggingface_hub's cache, with the hub itself out of reach."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    model, commit = tmp_path / "hub/models--maker--model", "a" * 40
    for part in ("blobs", "refs", f"snapshots/{commit}"):
        (model / part).mkdir(parents=True)
    (model / "refs/main").write_text(commit)
    blob = model / "blobs" / hashlib.sha256(CONTENT).hexdigest()
    if request.param == "shared blob":
        blob.symlink_to(tmp_path / "hub" / ("b" * 64))
    blob.write_bytes(CONTENT)
    (model / f"snapshots/{commit}/pytorch_model.bin").symlink_to(blob)
    return blob


def test_a_hub_file_is_found_offline_and_checked_against_its_hash(hub_blob):
    names = ("model.safetensors", "pytorch_model.bin")
    assert model_file("maker/model", *names).read_bytes() == CONTENT
    hub_blob.write_bytes(CONTENT[::-1])
    with pytest.raises(VidgraphError, match="was damaged, and is now deleted"):
        model_file("maker/model", *names)
    with pytest.raises(VidgraphError, match="could not be fetched from huggingface.co"):
        model_file("maker/model", *names)
