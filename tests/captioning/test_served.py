"""A served model captions folders: in order, several at once, resumably, and without torch."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from threading import Barrier, Event

import pytest

from tests.captioning.mock_server import MockServer, completion, error
from tests.captioning.scripted import film, picture
from vidgraph.bundle import PACKAGE
from vidgraph.captioning.api import CaptionFolder, VideoCaptioner
from vidgraph.captioning.backends.base import BackendOptions
from vidgraph.captioning.backends.served import ServedBackend
from vidgraph.cli.main import main

pytestmark = pytest.mark.usefixtures("workplace")
ENVIRONMENT = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "shots.mp4"
    return film(path, ("red", 2), ("lime", 2), ("red", 2), ("blue", 2))


def caption(server, *words):
    return main(["caption", *map(str, words), "--server", server.url])


def test_a_clip_is_sent_as_8_frames_with_their_times_and_a_picture_as_one(shots):
    picture("in/still.png", "blue", (40, 30))
    with MockServer() as server:
        captioner = VideoCaptioner(server=server.url, prompt="Which colour?")
        [segment] = captioner.caption(shots, [(2, 6)])
        [still] = captioner.caption("in/still.png")
    assert (segment.start, segment.end, segment.caption) == (2, 6, "A green ball.")
    clip, alone = server.asked
    assert [part["type"] for part in clip.parts] == ["text", "image_url"] * 8 + ["text"]
    assert clip.texts == [*(f"Frame at {n / 2 + 0.25} s:" for n in range(8)), "Which colour?"]
    assert [image.getpixel((0, 0))[0] > 200 for image in clip.images] == [False] * 4 + [True] * 4
    assert (len(alone.parts), still.caption) == (2, "A blue ball.")


def test_scenes_fill_a_folder_without_torch_or_an_environment(shots):
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "huggingface_hub", "snakemake"]))
from vidgraph.cli.main import main
sys.exit(main(sys.argv[1:]) or main([*sys.argv[1:], "--format", "html"]))
"""
    with MockServer() as server:
        words = ["caption", shots, "--server", server.url, "--scenes", "--out", "out"]
        command = [sys.executable, "-c", script, *words, "--format", "srt"]
        subprocess.run(command, env=ENVIRONMENT | {"VIDGRAPH_CACHE": "cache"}, check=True)
    assert "00:00:06,000 --> 00:00:08,000\nA blue ball." in Path("out/shots.srt").read_text()
    assert "A green ball." in Path("out/review.html").read_text()
    assert len(server.asked) == 4 and not Path("cache").exists()


def test_requests_run_at_once_and_pass_a_slow_one_while_the_output_keeps_its_order(shots):
    together, last_came = Barrier(3, timeout=60), Event()

    def answer(request):
        if not request.is_probe and request.colour == "blue":
            last_came.set()
        elif not request.is_probe and any(request is one for one in server.asked[:3]):
            together.wait()
            assert request.colour != "red" or last_came.wait(60)
        return completion(request)

    with MockServer(answer) as server:
        segments = [(0, 1), (2, 2.5), (2.5, 3), (3, 3.5), (3.5, 4), (7, 8)]
        captioner = VideoCaptioner(server=server.url, concurrency=3)
        done = list(captioner.caption_each([(shots, [one]) for one in segments]))
    assert [one.segments[0].caption.split()[1] for one in done] == ["red", *["green"] * 4, "blue"]
    assert server.most_at_once == 3 and len(server.asked) == 6


def test_a_refused_clip_costs_itself_alone_and_only_it_is_asked_again(shots, capsys):
    def filtered(request):
        return error(400, "Blocked") if request.colour == "green" else completion(request)

    with MockServer(filtered) as server:
        assert caption(server, shots, "--scenes", "--out", "out", "--format", "json") == 1
        assert f"{shots} [2.0-4.0] has no caption. {server.url} answered 400 (Blocked)." in (
            capsys.readouterr().err
        )
        entries = json.loads(Path("out/shots.json").read_text())
        assert [(one["start"], one["end"]) for one in entries] == [(0, 2), (4, 6), (6, 8)]
        server.answer, server.requests = completion, []
        assert caption(server, shots, "--scenes", "--out", "out", "--format", "json") == 0
    assert [request.colour for request in server.asked] == ["green"]
    assert len(CaptionFolder("out")[shots].segments) == 4


def test_a_job_resumes_on_a_server_that_moved_and_then_asks_it_nothing(shots, capsys):
    def dying(request):
        return None if request.colour in ("blue", "grey") else completion(request)

    words = [shots, "--window", 2, "--out", "out", "--concurrency", 1]
    with MockServer(dying) as first, MockServer() as second:
        assert caption(first, *words) == 1
        assert "broke the connection" in capsys.readouterr().err
        assert caption(second, *words) == 0
        assert [request.colour for request in second.asked] == ["blue"]
        second.requests.clear()
        assert caption(second, *words) == caption(second, *words, "--model", "colours") == 0
        assert not second.requests and "Skipped 1 of 1" in capsys.readouterr().err


def test_a_folder_never_mixes_the_captions_of_a_servers_old_and_new_model(shots, capsys):
    shutil.copy(shots, "in")
    with MockServer(lambda _: error(500, "no mmproj"), models=["blind"]) as server:
        assert caption(server, "in", "--out", "out") == 1
        server.answer, server.models = completion, ["old"]
        assert caption(server, "in", "--out", "out") == 0
        film("in/more.mp4", ("blue", 1))
        server.models, server.requests = ["new"], []
        assert caption(server, "in", "--out", "out") == 1
        assert "serves new, but the captions so far are by old" in capsys.readouterr().err
        assert caption(server, "in", "--out", "out", "--model", "new") == 0
    assert [request.body["model"] for request in server.asked] == ["new", "new"]


def test_ctrl_c_does_not_wait_for_the_server(shots):
    asked, over = Event(), Event()
    with MockServer(lambda _: asked.set() or over.wait(120) and None) as server:
        with subprocess.Popen(
            [sys.executable, "-m", "vidgraph", "caption", shots, "--server", server.url],
            env=ENVIRONMENT,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as job:
            assert asked.wait(60)
            job.send_signal(signal.SIGINT)
            assert b"Traceback" not in job.communicate(timeout=60)[1] and job.returncode == 130
        over.set()


def test_a_key_holds_the_model_the_prompt_and_the_frames_and_not_the_concurrency():
    def key(model="a", **options):
        url = "http://127.0.0.1/v1"  # A key is made without asking it.
        return VideoCaptioner(model, server=url, lazy=True, **options).clip_key(0, 1)

    assert key() == key(frames=8) == key(concurrency=9)
    assert len({key(), key("b"), key(frames=2), key(prompt="Who?")}) == 4
    assert not ServedBackend.accepts(BackendOptions("a"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model m.gguf", "llama-server --model"),
        ("--model in", "llama-server --model"),
        ("--model ggml-org/Qwen3-VL-2B-GGUF:Q8_0", "llama-server --model"),
        ("--model http://localhost:8000/v1", "write it as in --server"),
        ("--model localhost:8000/v1", "write it as in --server"),
        ("--model https://huggingface.co/Qwen/Qwen3-VL/tree/main", "Give Qwen/Qwen3-VL."),
        ("--server localhost:8000", "not a server's address"),
        ("--server http://localhost:port/v1", "not a server's address"),
        ("--server http://me:secret@localhost/v1", "Put the key in VIDGRAPH_API_KEY"),
        ("--server http://localhost/v1?key=secret", "Put the key in VIDGRAPH_API_KEY"),
        ("--server http://localhost/v1 --concurrency 0", "Give 1 to 64"),
        ("--concurrency 2", "Add --server URL"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cure(shots, capsys, words, message):
    Path("m.gguf").touch()
    Path("in/m.gguf").touch()
    assert main(["caption", str(shots), *words.split()]) == 1
    assert message in (said := capsys.readouterr().err) and "secret" not in said
