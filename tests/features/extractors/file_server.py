"""A loopback server of files that honours ranges, and breaks off when told to."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        if self.path not in server.files:
            return self.send_error(404)
        content = server.files[self.path]
        tag = f'"{hashlib.sha256(content).hexdigest()}"'
        resumed = server.resumes and self.headers["If-Range"] == tag
        start = int(self.headers["Range"].removeprefix("bytes=")[:-1]) if resumed else 0
        if start >= len(content):
            return self.send_error(416)
        self.send_response(206 if resumed else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        return self.wfile.write(content[start:][: server.breaks_after])

    def log_message(self, *_):
        pass


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.ranges = {}, []
        self.breaks_after, self.resumes = None, True
        self.address = f"http://127.0.0.1:{self.server_port}"

    def offer(self, name, content):
        self.files[f"/{name}"] = content
        return f"{self.address}/{name}"


@contextmanager
def serving():
    with FileServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
