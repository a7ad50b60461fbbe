"""A client of an OpenAI-compatible server, which tells busy from dead, and never leaks the key."""

import logging
import os
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event, Lock
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, Field, ValidationError
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from vidgraph import __version__
from vidgraph.errors import VidgraphError
from vidgraph.settings.served import EXAMPLE_URL, KEY_VARIABLE

log = logging.getLogger(__name__)
CONNECT_SECONDS, ANSWER_SECONDS = 10.0, 600.0
BUSY_SECONDS = 600.0  # How long one request waits for a server that is busy or loading its model.
FAULT_RETRIES = 2  # After a 5xx or a broken connection, either of which may be permanent.
BACKOFF = wait_exponential(0.25, max=30) + wait_random(0, 0.25)
_BUSY = (408, 409, 429, 503, 529)
# llama-server's slots share one context, and these are its words when they overfill it together.
_CROWDED = re.compile("Context size has been exceeded|failed to process image")
_QUOTED = 400  # Characters of an error. Some servers repeat the whole request in it.
Body = TypeVar("Body", bound=BaseModel)


class Rejected(VidgraphError):
    """An HTTP error, which may be about one request or about all."""

    def __init__(self, url: str, status: int, words: str) -> None:
        self.status, self.words = status, words
        shown = words if len(words) <= _QUOTED else f"{words[:_QUOTED]}…"
        super().__init__(f"{url} answered {status}{f' ({shown})' if shown else ''}.")


class _Part(BaseModel):
    type: str
    text: str = ""


class Message(BaseModel):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def prompt_tokens(self) -> int:
        """The prompt's length as the server counted it, or 0 if it doesn't say."""
        return (self.usage and self.usage.prompt_tokens) or 0


class _Model(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Model] | None  # Ollama's is null when it has none.


@dataclass
class _Retry(Exception):
    """A failure that may pass. `error` is raised if it does not."""

    error: VidgraphError
    busy: bool = False
    after: float = 0.0  # The seconds that the server asked us to wait.


@dataclass
class Server:
    """Threads may share one. It connects only when it is asked something."""

    url: str
    _cancelled: Event = field(default_factory=Event)
    _said_busy: bool = False
    _turn: AbstractContextManager[object] = nullcontext()  # A lock, once requests must take turns.
    _lock: AbstractContextManager[object] = field(default_factory=Lock)

    def models(self) -> list[str]:
        """Return the names of its models and adapters."""
        return [model.id for model in self._request("models", None, _Models).data or ()]

    def complete(self, request: dict[str, Any]) -> Completion:
        """Return the answer to a chat completion request."""
        return self._request("chat/completions", request, Completion)

    def cancel(self) -> None:
        """Send nothing more, not even a retry."""
        self._cancelled.set()

    @cached_property
    def _key(self) -> str:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise VidgraphError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        return key

    @cached_property
    def _client(self) -> httpx2.Client:
        key = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # No idle connection is kept: its cost is nothing beside a model's, and none needs closing.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        return httpx2.Client(
            headers={"User-Agent": f"vidgraph/{__version__}"} | key,
            timeout=httpx2.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS),
            follow_redirects=False,
            transport=httpx2.HTTPTransport(limits=limits),  # It still reads SSL_CERT_FILE.
            trust_env=False,  # A proxy would get the frames and the key.
        )

    def _request(self, path: str, request: dict[str, Any] | None, kind: type[Body]) -> Body:
        faults = 0

        def gives_up(state: RetryCallState) -> bool:
            nonlocal faults
            faults += not _failure(state).busy
            return faults > FAULT_RETRIES or state.idle_for + state.upcoming_sleep > BUSY_SECONDS

        retrying = Retrying(
            retry=retry_if_exception_type(_Retry),
            wait=lambda state: max(_failure(state).after, BACKOFF(state)),
            stop=gives_up,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            response = retrying(self._send, path, request)
            return kind.model_validate_json(response.content)
        except _Retry as failure:
            raise failure.error from None
        except ValidationError:
            raise VidgraphError(
                f"{self.url}/{path} did not answer as an OpenAI-compatible server does "
                f"({self._words(response)[:_QUOTED]}). Give an address such as {EXAMPLE_URL}."
            ) from None

    def _sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)

    def _send(self, path: str, request: dict[str, Any] | None) -> httpx2.Response:
        method = "GET" if request is None else "POST"
        try:
            with self._turn:
                if self._cancelled.is_set():
                    raise VidgraphError(f"The request to {self.url} was cancelled.")
                response = self._client.request(method, f"{self.url}/{path}", json=request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL) as error:
            cure = "Start the server, or correct its address."
            if "certificate" in str(error).lower():
                cure = "Name the certificate of its authority in SSL_CERT_FILE."
            raise VidgraphError(f"{self.url} can't be reached ({error}). {cure}") from None
        except httpx2.TimeoutException:
            raise VidgraphError(
                f"{self.url} gave no answer in {ANSWER_SECONDS:g} s. If it is only slow, lower "
                "the concurrency or the number of frames."
            ) from None
        except httpx2.RequestError as error:
            why = self._redacted(str(error))
            broken = f"{self.url} broke the connection ({why}). See its log, and start it again."
            raise _Retry(VidgraphError(broken)) from None
        if not response.is_success:
            raise self._error(response)
        if request is not None and _holds_error(response):  # A gateway's, for the server behind it.
            raise _Retry(Rejected(self.url, response.status_code, self._words(response)))
        return response

    def _error(self, response: httpx2.Response) -> Exception:
        status = response.status_code
        rejected = Rejected(self.url, status, self._words(response))
        if 300 <= status < 400:
            target = self._redacted(response.headers.get("location", "another address"))
            return VidgraphError(
                f"{self.url} redirects to {target}. Frames and the key go only to the address "
                "that you give, so give that server's own if you trust it."
            )
        if status == 401:
            return VidgraphError(f"{rejected} {self.key_cure}")
        if status == 402 or "insufficient_quota" in response.text:
            return VidgraphError(f"{rejected} Add credit to the account, and run it again.")
        if status in _BUSY:
            if not self._said_busy:
                self._said_busy = True
                log.info("%s It is busy, so requests are retried.", rejected)
            after = response.headers.get("retry-after", "")
            error = VidgraphError(f"{rejected} It stays busy. Try later, or lower the concurrency.")
            return _Retry(error, True, float(after) if re.fullmatch(r"\d+(\.\d+)?", after) else 0)
        if status == 500 and _CROWDED.search(rejected.words) and self._turn is not self._lock:
            self._turn = self._lock
            log.warning(
                "%s Requests now go one at a time. For more, raise its --ctx-size.", rejected
            )
        return _Retry(rejected) if status >= 500 else rejected

    @property
    def key_cure(self) -> str:
        if self._key:
            return f"Check the key in {KEY_VARIABLE}."
        return f"It needs a key: put that in {KEY_VARIABLE}."

    def _words(self, response: httpx2.Response) -> str:
        """Return an error's message, which may be nested under `error`, flat, or no JSON."""
        try:
            said = response.json()
        except ValueError:
            said = response.text
        for name in ("error", "message"):
            said = said.get(name) or said if isinstance(said, dict) else said
        return self._redacted(str(said))

    def _redacted(self, text: str) -> str:
        text = text.replace(self._key, "[key]") if self._key else text
        return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _holds_error(response: httpx2.Response) -> bool:
    try:
        body = response.json()
    except ValueError:
        return False
    return isinstance(body, dict) and bool(body.get("error")) and not body.get("choices")


def _failure(state: RetryCallState) -> _Retry:
    assert state.outcome and isinstance(failure := state.outcome.exception(), _Retry)
    return failure
