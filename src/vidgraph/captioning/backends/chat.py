"""Gets a caption of some frames from a served model: greedy, whole, and of every frame."""

import base64
import io
import logging
import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from threading import Lock
from typing import Any

from PIL import Image

from vidgraph.captioning.backends.base import ClipRefused
from vidgraph.captioning.backends.server import Completion, Message, Rejected, Server
from vidgraph.errors import VidgraphError
from vidgraph.models.vlm.sentences import sentence_ends, whole_sentences
from vidgraph.models.vlm.thoughts import THOUGHTS, answer_of
from vidgraph.video.sampled import to_jpeg

log = logging.getLogger(__name__)
ANSWER_TOKENS, THINKING_TOKENS = 512, 4096
PROBE_TOKENS = 16  # For a request that only tests the server. Some APIs take no lower limit.
# Servers fill what is left out from the model's own config. One that refuses a name gets none.
OPTIONAL = {
    "chat_template_kwargs": {"enable_thinking": False},
    "reasoning_effort": "none",
    "repetition_penalty": 1.0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
}
_LABEL_TOKENS = 32  # More than a frame's time takes, with a chat template's marks around it.
_NO_VISION = re.compile(
    r"mmproj|multi-?modal|vision|images? (input|_url)|image_url|support images", re.IGNORECASE
)
_TOO_LONG = re.compile(r"context|too (long|large|many)|at most \d+|max\w*.(model.)?len", re.I)
_VISION_CURE = "Serve a vision-language model; llama-server also needs its --mmproj."
_CONTEXT_CURE = (
    "Ask for fewer frames, or raise the server's limit: OLLAMA_CONTEXT_LENGTH, llama-server's "
    "--ctx-size, or vLLM's --max-model-len and --limit-mm-per-prompt."
)
Parts = list[dict[str, Any]]


@dataclass(frozen=True)
class Frames:
    jpegs: list[bytes]
    times: list[float]  # Seconds into the clip. Empty for a still picture.

    @property
    def shape(self) -> tuple[int, int, int]:
        """Their number, width and height, which decide how many tokens they take."""
        with Image.open(io.BytesIO(self.jpegs[0])) as image:
            return len(self.jpegs), *image.size

    def parts(self, prompt: str, images: int | None = None) -> Parts:
        """Return a message's content, with all of its text but only the first `images`."""
        parts: Parts = []
        for place, jpeg in enumerate(self.jpegs):
            if self.times:
                parts.append(_text(f"Frame at {self.times[place]:.2f} s:"))
            if images is None or place < images:
                url = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
                parts.append({"type": "image_url", "image_url": {"url": url}})
        return [*parts, _text(prompt)]

    def grey(self) -> "Frames":
        """Return plain frames that no filter objects to, and no wider than a usual video's."""
        _, *size = self.shape
        width, height = (min(side, min(size) * 16 // 9) for side in size)
        jpeg = to_jpeg(Image.new("RGB", (width, height), "grey"), 75)
        return replace(self, jpegs=[jpeg] * len(self.jpegs))


class Chat:
    """Threads may share one. It learns what the server accepts from its first answers."""

    def __init__(self, server: Server, model: str, prompt: str) -> None:
        self.server, self.model, self.prompt = server, model, prompt
        self._optional, self._limit_name = dict(OPTIONAL), "max_tokens"
        self._limit = ANSWER_TOKENS
        self._accepted: dict[int, Frames] = {}  # By their number, the last that the server took.
        self._counts_tokens = True
        self._whole: dict[tuple[int, int, int], float] = {}  # By shape, tokens that show all read.
        self._checking = Lock()

    def caption(self, frames: Frames, prompt: str | None = None) -> str:
        """Return the answer. ClipRefused is about these frames, and any other error about all."""
        prompt = prompt or self.prompt
        parts, limit = frames.parts(prompt), self._limit
        try:
            answer = self._ask(parts, limit)
        except Rejected as error:
            self._check_server(frames)
            cure = f" {_CONTEXT_CURE}" if _TOO_LONG.search(error.words) else ""
            raise ClipRefused(f"{error}{cure}") from None
        self._accepted[len(frames.jpegs)] = frames
        self._check_all_read(frames, prompt, answer.prompt_tokens)
        if caption := _before_loop(answer):
            return caption
        if answer.choices[0].finish_reason == "length" and limit < THINKING_TOKENS:
            try:
                answer, limit = self._ask(parts, THINKING_TOKENS), THINKING_TOKENS
            except Rejected as error:
                log.warning("An answer was cut off, and a longer one refused: %s", error)
            if _has_thoughts(answer.choices[0].message):
                self._limit = limit  # It will think about the next clip too.
        return _caption_of(answer, limit)

    def _ask(self, parts: Parts, limit: int) -> Completion:
        while True:
            optional, limit_name = self._optional, self._limit_name
            request = {"model": self.model, "messages": [{"role": "user", "content": parts}]}
            try:
                return self.server.complete(
                    request | optional | {"temperature": 0, limit_name: limit}
                )
            except Rejected as error:
                if error.status not in (400, 422) or not self._adapts(error, optional, limit_name):
                    raise

    def _adapts(self, error: Rejected, optional: dict[str, Any], limit_name: str) -> bool:
        """Stop sending what an error objects to. Return whether the next request will differ."""
        if not self._accepted:
            # Ollama calls `reasoning_effort` by other names.
            words = re.sub(
                r"\b(think|reasoning) (value|effort)", "reasoning_effort", error.words, flags=re.I
            )
            if refused := [name for name in self._optional if name in words]:
                log.info("The server refuses %s, so it is left out.", ", ".join(refused))
                self._optional = {k: v for k, v in self._optional.items() if k not in refused}
            elif "max_completion_tokens" in words:
                self._limit_name = "max_completion_tokens"
        return (optional, limit_name) != (self._optional, self._limit_name)

    def _check_server(self, frames: Frames) -> None:
        """Stop the job if the server refuses plain frames too, since no clip is then to blame."""
        try:
            self._ask(
                self._accepted.get(len(frames.jpegs), frames).grey().parts(self.prompt),
                PROBE_TOKENS,
            )
        except Rejected as error:
            raise VidgraphError(f"{error} {self._cure(error)}") from None

    def _cure(self, error: Rejected) -> str:
        if error.status == 403:
            return self.server.key_cure
        if error.status in (404, 405):
            return f"Check that the address ends in /v1, and that it serves {self.model}."
        if _TOO_LONG.search(error.words) or error.status == 413:
            return _CONTEXT_CURE
        if "temperature" in error.words:
            return "Captions are decoded greedily, so choose a model that takes a temperature of 0."
        if _NO_VISION.search(error.words):
            return f"{self.model} can't see images. {_VISION_CURE}"
        return f"It refuses grey frames too. See its log, and check that {self.model} has vision."

    def _check_all_read(self, frames: Frames, prompt: str, tokens: int) -> None:
        """Stop the job if the server drops frames in silence, as Ollama does when they don't fit.

        Then the prompt is no shorter without its last frame. That is asked once for each shape,
        and costs little, since the server has just cached all that comes before that frame.
        """
        shape = frames.shape
        if tokens >= self._whole.get(shape, math.inf):
            return
        with self._checking:
            if self._counts_tokens and tokens < self._whole.get(shape, math.inf):
                try:
                    self._whole[shape] = self._least_whole(frames, prompt, tokens)
                except Rejected as error:
                    self._whole[shape] = 0
                    log.warning("%s So it can't be checked that every frame is read.", error)

    def _least_whole(self, frames: Frames, prompt: str, tokens: int) -> float:
        """Return how many tokens show that all frames of this shape were read, if these were."""
        count = len(frames.jpegs)
        fewer = tokens and self._count(frames.parts(prompt, count - 1))
        # Far more tokens for fewer frames is no fault: some models tile an image that is alone.
        if not 0 <= fewer - tokens <= _LABEL_TOKENS:
            return tokens - abs(tokens - fewer) / 2
        if not tokens or tokens == self._count([_text(f"{prompt} Be brief.")]):
            self._counts_tokens = False
            log.warning(
                "%s doesn't count a prompt's tokens, so it can't be checked that every frame "
                "is read.",
                self.server.url,
            )
            return 0
        if self._count(frames.parts(prompt, 0)) == tokens:
            raise VidgraphError(f"{self.model} ignores the frames. {_VISION_CURE}")
        raise VidgraphError(
            f"{self.server.url} drops some of a clip's {count} frames, since they don't fit its "
            f"context: it read {tokens:,} tokens. {_CONTEXT_CURE}"
        )

    def _count(self, parts: Parts) -> int:
        return self._ask(parts, PROBE_TOKENS).prompt_tokens


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _has_thoughts(message: Message) -> bool:
    return bool(message.reasoning or message.reasoning_content or THOUGHTS.search(message.text))


def _before_loop(answer: Completion) -> str | None:
    """Return the sentences before a loop that ran into the limit. More room would not end it."""
    choice, text = answer.choices[0], answer_of(answer.choices[0].message.text)
    said = [text[start:end].strip() for start, end in pairwise([0, *sentence_ends(text)])]
    # Reasoning, which need not be marked as such, also repeats a sentence now and then.
    loops = choice.finish_reason == "length" and len(set(said)) < len(said) / 2
    return whole_sentences(text, None, finished=False) if loops else None


def _caption_of(answer: Completion, limit: int) -> str:
    """Return the answer without its thoughts, if it is whole."""
    reason, message = answer.choices[0].finish_reason, answer.choices[0].message
    if reason == "length":
        cure = "Ask for a shorter one, or raise the server's context length."
        if _has_thoughts(message):
            cure = "Serve a model that doesn't think first, such as an Instruct one."
        raise ClipRefused(f"The answer was cut off, at a limit of {limit:,} tokens. {cure}")
    if reason != "stop":
        raise ClipRefused(f"The server did not finish its answer (finish_reason: {reason!r}).")
    if not (caption := answer_of(message.text)):
        raise ClipRefused("The answer was empty. Try another prompt or model.")
    return caption
