"""The settings of a model behind an OpenAI-compatible server."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from vidgraph.errors import VidgraphError
from vidgraph.settings.fields import setting

KEY_VARIABLE = "VIDGRAPH_API_KEY"
EXAMPLE_URL = "http://localhost:8000/v1"
SERVED_FRAMES, MAX_FRAMES = 8, 64
CONCURRENCY, MAX_CONCURRENCY = 4, 64


@dataclass(frozen=True)
class ServedSettings:
    server: str = setting("", f"An OpenAI-compatible server, such as `{EXAMPLE_URL}`.")
    served_model: str | None = setting(None, "The model's name there. Empty: its only model.")
    prompt: str | None = setting(None, "The instruction. Empty: one short sentence.")
    frames: int = setting(SERVED_FRAMES, "Frames per clip.", 1, MAX_FRAMES)
    concurrency: int = setting(CONCURRENCY, "Concurrent requests.", 1, MAX_CONCURRENCY)


def checked_url(url: str) -> str:
    """Return a server's address without a closing slash. An error never repeats a secret in it."""
    if any(mark in url for mark in "@?#"):
        raise VidgraphError(
            "A server's address can't hold a password or a query, since it is logged and stored. "
            f"Put the key in {KEY_VARIABLE}."
        )
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or url.split() != [url]:
        raise VidgraphError(f"{url!r} is not a server's address. Give one such as {EXAMPLE_URL}.")
    return url.rstrip("/")
