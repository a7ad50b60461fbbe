"""A real llama-server, on loopback, with a tiny model that says what colour it sees."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.captioning.scripted import film
from tests.captioning.tiny_gguf import save_language_model, save_projector
from vidgraph.cli.main import main

pytestmark = [
    pytest.mark.usefixtures("workplace"),
    pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server on PATH"),
]


@contextmanager
def llama_server(*options):
    """Yields its address as soon as it listens, when it may still be loading the model."""
    save_language_model("tiny.gguf")
    save_projector("mmproj.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = ["llama-server", "--model", "tiny.gguf", "--host", host, "--port", str(port)]
    with subprocess.Popen([*command, "--threads", "1", "--offline", *options]) as process:
        try:
            for _ in range(1200):
                with socket.socket() as knock:
                    if knock.connect_ex((host, port)) == 0 or process.poll() is not None:
                        break
                time.sleep(0.05)
            yield f"http://{host}:{port}/v1"
        finally:
            process.kill()


def test_it_captions_each_shot_and_a_wrong_key_or_too_many_frames_stop_the_job(monkeypatch, capsys):
    film("in/a.mp4", ("red", 2), ("lime", 2), ("blue", 2))
    with llama_server("--mmproj", "mmproj.gguf", "--api-key", "right", "-c", "2048") as url:
        words = f"caption in --server {url} --scenes --format txt --out out".split()
        monkeypatch.setenv("VIDGRAPH_API_KEY", "wrong")
        assert main(words) == 1 and "Check the key" in capsys.readouterr().err
        monkeypatch.setenv("VIDGRAPH_API_KEY", "right")
        assert main([*words, "--frames", "64"]) == 1
        assert "Ask for fewer frames" in (said := capsys.readouterr().err)
        assert "has no caption" not in said
        assert main([*words, "--concurrency", "2"]) == 0
        assert "can't be checked" not in capsys.readouterr().err
    assert Path("out/a.txt").read_text() == "A red ball.\nA green ball.\nA blue ball.\n"
    assert main(words) == 0  # It is finished, and needs no server.
    assert main([*words, "--frames", "2"]) == 1 and "Start the server" in capsys.readouterr().err


def test_a_model_without_its_projector_stops_the_job(capsys):
    with llama_server() as url:
        assert main(["caption", str(film("in/a.mp4", ("red", 1))), "--server", url]) == 1
    printed = capsys.readouterr()
    assert "tiny.gguf can't see images" in printed.err and not printed.out
