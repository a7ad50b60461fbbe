"""An OpenAI-compatible server on loopback, whose model says the colour of a clip's first frame."""

import base64
import io
import json
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

from PIL import Image

IMAGE_TOKENS = 300


@dataclass
class Request:
    path: str
    headers: dict
    body: dict | None

    @property
    def parts(self):
        return self.body["messages"][0]["content"]

    @property
    def texts(self):
        return [part["text"] for part in self.parts if part["type"] == "text"]

    @property
    def images(self):
        urls = [part["image_url"]["url"] for part in self.parts if part["type"] == "image_url"]
        jpegs = (base64.b64decode(url.removeprefix("data:image/jpeg;base64,")) for url in urls)
        return [Image.open(io.BytesIO(jpeg), formats=["JPEG"]) for jpeg in jpegs]

    @property
    def colour(self):
        pixel = images[0].getpixel((0, 0)) if (images := self.images) else (0, 0, 0)
        if max(pixel) - min(pixel) < 20:
            return "grey"
        return ("red", "green", "blue")[pixel.index(max(pixel))]

    @property
    def is_probe(self):
        """Whether it only tests the server."""
        return self.body.get("max_tokens", self.body.get("max_completion_tokens")) <= 16


def tokens(parts):
    return sum(len(part["text"].split()) if "text" in part else IMAGE_TOKENS for part in parts)


def completion(request, content=None, finish_reason="stop", prompt_tokens=None, **message):
    message["content"] = f"A {request.colour} ball." if content is None else content
    counted = tokens(request.parts) if prompt_tokens is None else prompt_tokens
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": counted}}


def error(status, message, **headers):
    return status, {"error": {"message": message}}, headers


class MockServer(ThreadingHTTPServer):
    """`answer` and `list_models` take a Request, and return a status, a body and perhaps headers.

    If they return None, the connection is closed without a word.
    """

    request_queue_size = 128

    def __init__(self, answer=completion, models=("colours",), record=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.models, self.record = answer, models, record
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.at_once, self.most_at_once, self.counting = [], 0, 0, Lock()

    def list_models(self, request):
        return 200, {"object": "list", "data": [{"id": name} for name in self.models]}

    @property
    def asked(self):
        """The requests for a caption."""
        return [one for one in self.requests if one.body and not one.is_probe]

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent, server = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server
        request = Request(self.path, dict(self.headers), json.loads(sent) if sent else None)
        routes = {"/v1/models": server.list_models, "/v1/chat/completions": server.answer}
        with server.counting:
            server.requests += [request] if server.record else []
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        reply = routes.get(self.path, lambda _: error(404, "Not Found"))(request)
        with server.counting:
            server.at_once -= 1
        if reply:
            with suppress(ConnectionError):  # The client has given up.
                self._reply(*reply)

    do_GET = do_POST

    def _reply(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(data), **(headers or {})}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
