"""The backends, which turn clips into captions. Imports no torch."""

import re
from pathlib import Path
from pkgutil import resolve_name

from vidgraph.captioning.backends.base import Backend, BackendOptions
from vidgraph.errors import VidgraphError, closest
from vidgraph.settings.extractors import TokenSettings
from vidgraph.settings.served import EXAMPLE_URL

# The first that accepts the options is used.
BACKENDS = [
    "vidgraph.captioning.backends.served:ServedBackend",
    "vidgraph.captioning.backends.pretrained:PretrainedBackend",
    "vidgraph.captioning.backends.trained:TrainedBackend",
]


def choose_backend(options: BackendOptions) -> Backend:
    """Return the backend for these options, with nothing loaded yet."""
    if options.model and options.server is None:
        _refuse_what_needs_a_server(options.model)
    for name in BACKENDS:
        if (kind := resolve_name(name)).accepts(options):
            return kind(options)
    path = Path(str(options.model)).expanduser()
    hint = closest(str(path), map(str, path.parent.glob("*/")))
    raise VidgraphError(
        f"{options.model}: there is no such folder{hint}. Give a model folder of a run, a "
        f"transformers folder, or a name on huggingface.co such as {TokenSettings.model}."
    )


def _refuse_what_needs_a_server(model: str) -> None:
    if re.match(r"https?://(www\.)?(huggingface\.co|hf\.co)/", model, re.IGNORECASE):
        name = "/".join(model.split("/")[3:5])
        raise VidgraphError(f"--model takes a name on huggingface.co, not its page. Give {name}.")
    if re.match(r"https?://|(localhost|[\d.]+):\d+(/|$)", model, re.IGNORECASE):
        raise VidgraphError(
            f"--model was given an address. For a server, write it as in --server {EXAMPLE_URL}."
        )
    path = Path(model).expanduser()
    is_gguf = re.search(r"[.-]gguf(:\w+)?$", model, re.IGNORECASE) and not path.is_dir()
    if is_gguf or (any(path.glob("*.gguf")) and not (path / "config.json").exists()):
        raise VidgraphError(
            f"{model} is a GGUF model, which runs in a server. Start `llama-server --model "
            "MODEL.gguf --mmproj MMPROJ.gguf --port 8000`, and give "
            f"--server {EXAMPLE_URL} in place of --model."
        )
