"""Each way in which a server fails, or misleads, ends in the right one of: retry, skip, stop."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Lock

import pytest
from PIL import Image

from tests.captioning.mock_server import MockServer, completion, error, tokens
from vidgraph.captioning.backends import server as client
from vidgraph.captioning.backends.base import BackendOptions, ClipRefused
from vidgraph.captioning.backends.chat import Chat, Frames
from vidgraph.captioning.backends.served import ServedBackend
from vidgraph.captioning.backends.server import Server
from vidgraph.errors import VidgraphError
from vidgraph.video.sampled import to_jpeg

KEY = "sk-very-secret"


def frames(colour="red", size=(64, 48), number=8):
    return Frames([to_jpeg(Image.new("RGB", size, colour), 90)] * number, [*range(number)])


@pytest.fixture
def server():
    with MockServer() as running:
        yield running


@pytest.fixture
def chat(server):
    return Chat(Server(server.url), "colours", "What is it?")


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    monkeypatch.delenv("VIDGRAPH_API_KEY", raising=False)
    monkeypatch.setattr(Server, "_sleep", lambda _, seconds: slept.append(seconds))
    slept = []
    return slept


def stops_the_job(chat, message):
    with pytest.raises(VidgraphError, match=message) as raised:
        chat.caption(frames())
    assert not isinstance(raised.value, ClipRefused)
    return str(raised.value)


def test_a_request_turns_off_sampling_penalties_and_thinking(server, chat):
    assert [chat.caption(frames(c)) for c in ("red", "blue")] == ["A red ball.", "A blue ball."]
    assert {key: value for key, value in server.asked[0].body.items() if key != "messages"} == {
        "model": "colours",
        "temperature": 0,
        "max_tokens": 512,
        "repetition_penalty": 1,
        "frequency_penalty": 0,
        "presence_penalty": 0,
        "reasoning_effort": "none",
        "chat_template_kwargs": {"enable_thinking": False},
    }
    assert [request.is_probe for request in server.requests] == [False, True, False]


def test_a_strict_server_gets_only_the_fields_that_it_takes(server, chat):
    objections = {
        "chat_template_kwargs": "Unknown parameter: 'chat_template_kwargs'.",
        "reasoning_effort": 'invalid reasoning value: "none"',
        "max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
    }

    def strict(request):
        found = [words for name, words in objections.items() if name in request.body]
        return (400, {"object": "error", "message": found[0]}) if found else completion(request)

    server.answer = strict
    assert chat.caption(frames()) == chat.caption(frames()) == "A red ball."
    assert len(server.asked) == 3 + 2
    assert {"temperature", "max_completion_tokens", "repetition_penalty"} < {*server.asked[-1].body}


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "<think>Hm. Is it blue?</think>\n\nA ball."},
        {"content": "Hm, the prompt opened the tag.\n</think> A ball."},
        {"content": "<think>Hm.</think><answer>A ball.</answer>"},
        {"content": " A ball.", "reasoning": "Hm."},
        {"content": "A ball.", "reasoning_content": "Hm."},
        {"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "A ball."}]},
    ],
)
def test_thoughts_stay_out_of_the_caption(server, chat, reply):
    server.answer = lambda request: completion(request, **reply)
    assert chat.caption(frames()) == "A ball."


def test_a_model_that_must_think_gets_room_for_it_from_then_on(server, chat):
    def thinking(request):
        if request.body["max_tokens"] < 1000:
            return completion(request, "Okay, the user wants a caption. Let me", "length")
        return completion(request, "Okay, the user wants a caption.</think>A ball.")

    server.answer = thinking
    assert chat.caption(frames()) == chat.caption(frames()) == "A ball."
    assert [request.body["max_tokens"] for request in server.asked] == [512, 4096, 4096]


def test_a_loop_gets_no_more_room_and_leaves_the_sentences_before_it(server, chat):
    looping = "A ball lies there. " + "It is red. It is round. " * 40 + "It is"
    server.answer = lambda request: completion(request, looping, "length")
    assert chat.caption(frames()) == "A ball lies there. It is red. It is round."
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"content": "A ball. It is", "finish_reason": "length"}, "cut off.*shorter"),
        ({"content": "", "reasoning": "Hm", "finish_reason": "length"}, "cut off.*Instruct"),
        ({"content": "A ball", "finish_reason": "content_filter"}, "content_filter"),
        ({"content": "A ball", "finish_reason": "abort"}, "abort"),
        ({"content": "A ball", "finish_reason": None}, "did not finish"),
        ({"content": "<think>It never closes."}, "empty"),
        ({"content": " "}, "empty"),
    ],
)
def test_an_unfinished_answer_is_no_caption(server, chat, reply, message):
    server.answer = lambda request: completion(request, **reply)
    with pytest.raises(ClipRefused, match=message):
        chat.caption(frames())


@pytest.mark.parametrize("status", [400, 403, 413, 500])
def test_a_refusal_of_one_clip_leaves_the_others(server, chat, status):
    server.answer = lambda r: error(status, "No.") if r.colour == "red" else completion(r)
    with pytest.raises(ClipRefused, match=rf"answered {status} \(No.\)"):
        chat.caption(frames())
    assert chat.caption(frames("blue")) == "A blue ball."


def test_a_panorama_that_overflows_the_context_costs_itself_alone(server, chat):
    def bounded(request):
        wide = request.images[0].width > 100
        return error(400, "exceeds the available context size") if wide else completion(request)

    server.answer = bounded
    with pytest.raises(ClipRefused, match="--ctx-size"):
        chat.caption(frames(size=(480, 48)))


@pytest.mark.parametrize(
    ("reply", "cure"),
    [
        (error(500, "image input is not supported - hint: provide the mmproj"), "can't see images"),
        (error(400, "colours is not a multimodal model"), "can't see images"),
        (error(400, "the request exceeds the available context size"), "fewer frames"),
        (error(400, "At most 1 image(s) may be provided in one prompt."), "--limit-mm-per-prompt"),
        (error(404, "model not found"), "serves colours"),
        (error(401, "Unauthorized"), "needs a key"),
        (error(403, "Forbidden"), "needs a key"),
        ((429, {"error": {"code": "insufficient_quota"}}), "Add credit"),
        ((502, "<html>Bad Gateway</html>"), "See its log"),
        ((200, "<html>Welcome</html>"), "did not answer as an OpenAI-compatible server"),
        ((200, {"choices": []}), "did not answer as an OpenAI-compatible server"),
        (None, "broke the connection"),
    ],
)
def test_a_fault_of_every_clip_stops_the_job_at_once_with_its_cure(
    server, chat, waits, reply, cure
):
    server.answer = lambda _: reply
    stops_the_job(chat, cure)
    assert sum(waits) < 3


def test_a_model_that_must_sample_is_not_called_blind(server, chat):
    server.answer = lambda _: error(400, "Unsupported value: 'temperature' does not support 0.")
    with pytest.raises(VidgraphError, match="choose a model that takes a temperature of 0"):
        chat.caption(frames())


def test_a_gateways_error_under_status_200_is_retried(server, chat, waits):
    faults = [(200, {"error": {"message": "Provider returned error", "code": 502}})]
    server.answer = lambda request: faults.pop() if faults else completion(request)
    assert chat.caption(frames()) == "A red ball."


def test_a_dead_or_silent_server_is_not_waited_for(server, chat, waits, monkeypatch):
    server.shutdown()
    monkeypatch.setattr(client, "ANSWER_SECONDS", 0.05)
    stops_the_job(chat, "gave no answer")
    server.server_close()
    stops_the_job(chat, "can't be reached.*Start the server")
    assert not waits


def test_a_busy_server_is_retried_for_as_long_as_it_asks_but_not_for_ever(server, chat, waits):
    replies = [error(503, "Loading"), error(429, "Slow", Retry_After=7), None, error(500, "Oh")]
    server.answer = lambda request: replies.pop(0) if replies else completion(request)
    assert chat.caption(frames()) == "A red ball." and len(waits) == 4 and waits[1] == 7
    server.answer = lambda _: error(503, "Full")
    stops_the_job(chat, "stays busy")
    assert 500 < sum(waits[4:]) <= 600


def test_requests_that_overfill_a_shared_context_together_then_take_turns(server, chat):
    together, context = Barrier(3, timeout=60), Lock()

    def crowded(request):
        if any(request is one for one in server.requests[:3]):
            together.wait()
        elif context.acquire(blocking=False):
            time.sleep(0.1)
            context.release()
            return completion(request)
        return error(500, "Context size has been exceeded.")

    server.answer = crowded
    with ThreadPoolExecutor(3) as pool:
        assert [*pool.map(chat.caption, [frames()] * 3)] == ["A red ball."] * 3
    assert len(server.asked) == 6


def ollama(context):
    """Drops the oldest parts until the rest fit, and counts 768 tokens for an image in that."""

    def answer(request):
        parts = request.parts
        while tokens(parts) + 468 * sum("image_url" in part for part in parts) > context:
            parts = parts[1:]
        return completion(request, prompt_tokens=tokens(parts))

    return answer


@pytest.mark.parametrize("context", [2048, 4096, 768 * 7 + 40, 768 * 8 + 30])
def test_frames_that_are_dropped_in_silence_stop_the_job(server, chat, context):
    server.answer = ollama(context)
    stops_the_job(chat, "drops some of a clip's 8 frames.*OLLAMA_CONTEXT_LENGTH")


def test_frames_that_fit_pass_and_every_later_answer_is_checked(server, chat):
    server.answer = ollama(8192)
    assert chat.caption(frames()) == "A red ball."
    server.answer = ollama(4096)
    stops_the_job(chat, "drops some")


@pytest.mark.parametrize("number", [1, 8])
def test_a_model_that_ignores_images_in_silence_stops_the_job(server, chat, number):
    server.answer = lambda r: completion(r, prompt_tokens=len(" ".join(r.texts).split()))
    with pytest.raises(VidgraphError, match="colours ignores the frames"):
        chat.caption(frames(number=number))


def test_a_model_that_tiles_a_lone_image_is_not_taken_to_drop_frames(server, chat):
    server.answer = lambda r: completion(r, prompt_tokens=[20, 7000, 1500][len(r.images)])
    assert chat.caption(frames(number=2)) == "A red ball."


@pytest.mark.parametrize("counted", [0, 100])
def test_a_server_that_counts_no_tokens_is_used_with_one_warning(server, chat, caplog, counted):
    server.answer = lambda request: completion(request, prompt_tokens=counted)
    assert chat.caption(frames()) == chat.caption(frames(size=(9, 9))) == "A red ball."
    assert caplog.text.count("doesn't count a prompt's tokens") == 1


def test_a_refused_check_costs_no_caption_and_is_announced(server, chat, caplog):
    server.answer = lambda r: error(400, "Too short.") if r.is_probe else completion(r)
    assert chat.caption(frames()) == chat.caption(frames()) == "A red ball."
    assert caplog.text.count("can't be checked") == 1


def test_the_key_comes_from_one_variable_and_is_never_shown(server, chat, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    Server(server.url).models()
    assert "Authorization" not in server.requests[0].headers
    monkeypatch.setenv("VIDGRAPH_API_KEY", f"{KEY}\n")
    statuses = iter([503, 401])
    server.answer = lambda r: error(next(statuses), f"Bad: {r.headers['Authorization']}")
    said = stops_the_job(chat, r"Bad: Bearer \[key\].*Check the key in VIDGRAPH_API_KEY")
    assert server.requests[1].headers["Authorization"] == f"Bearer {KEY}"
    assert "busy" in caplog.text and KEY not in said + caplog.text + repr(chat.server)
    monkeypatch.setenv("VIDGRAPH_API_KEY", f"{KEY}\nmore")
    assert KEY not in stops_the_job(Chat(Server(server.url), "m", "?"), "Set it again")


def test_nothing_goes_to_a_proxy_or_follows_a_redirect(server, chat, monkeypatch):
    with MockServer() as other:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        server.answer = lambda _: error(307, "Moved", Location=f"{other.url}/chat/completions")
        stops_the_job(chat, f"redirects to {other.url}")
    assert len(server.requests) == 1 and not other.requests


def model_used(url, name=None):
    (backend := ServedBackend(BackendOptions(name, server=url))).load()
    return backend.model


def test_only_a_servers_single_model_is_chosen_unasked(server, caplog):
    assert model_used(f"{server.url}/") == "colours"
    server.models = ["adapter", "base", "llava:latest"]
    with pytest.raises(VidgraphError, match="serves adapter, base, llava:latest. Choose one"):
        model_used(server.url)
    names = ["adapter", "base:tuned", "llava"]
    assert [model_used(server.url, name) for name in names] == names and not caplog.text
    assert model_used(server.url, "bass") and "lists no bass (closest: base)" in caplog.text


def test_a_named_model_needs_no_list_and_a_wrong_path_names_the_cure(server):
    with pytest.raises(VidgraphError, match="ends in /v1"):
        model_used(server.url.removesuffix("/v1"))
    server.list_models = lambda _: error(404, "Not Found")
    assert model_used(server.url, "mine") == "mine"
