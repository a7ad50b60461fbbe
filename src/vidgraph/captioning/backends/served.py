"""The backend for a model behind an OpenAI-compatible server. It needs no torch."""

import logging
from pathlib import Path
from threading import Semaphore
from typing import TYPE_CHECKING, Any

from vidgraph.captioning.backends.base import FRAMES, Backend, BackendOptions
from vidgraph.corpus.types import Clip
from vidgraph.errors import VidgraphError, closest, listed
from vidgraph.io.files import Format, digest
from vidgraph.io.locks import locked
from vidgraph.io.picture_clips import is_picture
from vidgraph.models.data import Data
from vidgraph.predictions import Prediction
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.served import CONCURRENCY, SERVED_FRAMES, checked_url

if TYPE_CHECKING:
    from vidgraph.cache.store import Arrays
    from vidgraph.captioning.backends.chat import Chat
    from vidgraph.captioning.backends.server import Server

log = logging.getLogger(__name__)
VERSION = 1  # Bump it when the same model and frames are asked another question.
SHORT_SIDE = 512  # It bounds the number of tokens, for the models that don't scale frames.
MODEL_FORMAT = Format("served-model", 1)


class ServedBackend(Backend):
    """Captions are keyed by the model's name, so a job resumes when its server has moved."""

    takes_any_frames = takes_hints = True

    @classmethod
    def accepts(cls, options: BackendOptions) -> bool:
        return options.server is not None

    def __init__(self, options: BackendOptions) -> None:
        super().__init__(options)
        self.url, self.prompt = checked_url(str(options.server)), options.instruction()
        self.concurrency = options.concurrency or CONCURRENCY
        # One video's hints are asked for beside the next one's captions.
        self._slots = Semaphore(self.concurrency)
        self._model = options.model or None
        self._remembered = False  # The name is from a folder's record, and not from the user.
        self._record: Path | None = None  # Where to note the name, once it has given a caption.
        self._chat: Chat | None = None

    def sampling(self) -> tuple[SamplingSettings, MotionRun | None]:
        return SamplingSettings(self.options.frames or SERVED_FRAMES, short_side=SHORT_SIDE), None

    def settings(self) -> dict[str, Any]:
        return {"version": VERSION, "served_model": self.model, "prompt": self.prompt}

    @property
    def model(self) -> str:
        """The model's name. The server is asked only if nothing else tells it."""
        if self._model is None:
            self.load()
        return str(self._model)

    def resume(self, records: Path) -> None:
        path = records / "servers" / f"{digest(self.url)}.json"
        known = MODEL_FORMAT.read(path)["model"] if path.exists() else None
        if self._model is None and known:
            self._model, self._remembered = known, True
        self._record = None if self._model is not None and self._model == known else path

    def load(self, extractors: bool = True) -> None:
        if self._chat is None:
            from vidgraph.captioning.backends.chat import Chat
            from vidgraph.captioning.backends.server import Server

            server = Server(self.url)
            self._model = self._served_model(server)
            self._chat = Chat(server, self._model, self.prompt)
            log.info("Using %s at %s, on %d frames a clip", self._model, self.url, self._frames)

    @property
    def _frames(self) -> int:
        return self.sampling()[0].frames

    def _served_model(self, server: "Server") -> str:
        """Return the model to ask for, once the server has shown that it is there."""
        from vidgraph.captioning.backends.server import Rejected

        try:
            names = server.models()
        except Rejected as error:
            if self._model and error.status in (403, 404, 405):
                return self._model  # It needn't list its models to serve them.
            cure = "Check that the address ends in /v1, or name the model."
            raise VidgraphError(
                f"{error} {server.key_cure if error.status == 403 else cure}"
            ) from None
        serves = f"{self.url} serves {listed(names) or 'no model'}"
        if self._model is None:
            if len(names) != 1:
                cure = "Choose one with --model, or `served_model`." if names else "Load one there."
                raise VidgraphError(f"{serves}. {cure}")
            return names[0]
        # Ollama adds the tag, and SGLang takes base:adapter.
        if not {self._model, f"{self._model}:latest", self._model.partition(":")[0]} & {*names}:
            if self._remembered:
                raise VidgraphError(
                    f"{serves}, but the captions so far are by {self._model}. Serve that again, "
                    "or name another with --model or `served_model` to caption every video anew."
                )
            log.warning("%s, and lists no %s%s.", serves, self._model, closest(self._model, names))
        return self._model

    def cancel(self) -> None:
        if self._chat:
            self._chat.server.cancel()
        self._chat = None

    def describe(self, clips: list[Clip], data: Data, explain: bool = False) -> list[Prediction]:
        return [self._describe(clip, data.stores[FRAMES][clip.id]) for clip in clips]

    def _describe(self, clip: Clip, frames: "Arrays") -> Prediction:
        caption = self.answer(clip, frames, self.prompt)
        return Prediction(caption, frames["size"].tolist(), frames["times"].tolist())

    def hinted(self, clip: Clip, frames: "Arrays", hint: str) -> str:
        return self.answer(clip, frames, f"{hint} {self.prompt}")

    def answer(self, clip: Clip, arrays: "Arrays", prompt: str) -> str:
        """Return the model's answer to any prompt about a clip's sampled frames."""
        from vidgraph.captioning.backends.chat import Frames
        from vidgraph.video.sampled import SampledClip

        if (chat := self._chat) is None:
            raise VidgraphError(f"The request to {self.url} was cancelled.")
        sampled = SampledClip(arrays)
        jpegs, times = [*map(sampled.jpeg, sampled.frame_pictures)], sampled.times.tolist()
        frames = Frames(jpegs, [time - (clip.start or 0) for time in times])
        if is_picture(clip.video) and len(set(jpegs)) == 1:
            frames = Frames(jpegs[:1], [])
        with self._slots:
            answer = chat.caption(frames, prompt)
        if record := self._record:
            with locked(record.with_suffix(".lock")):
                MODEL_FORMAT.write(record, {"model": chat.model})
            self._record = None
        return answer
