"""Loads SmolVLM2, turns clips into visual tokens, and decodes their captions greedily."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from tokenizers import Tokenizer
from torch import Tensor

from vidgraph.cache.store import Arrays
from vidgraph.cache.store_writer import to_float16
from vidgraph.features.vlm import ARCHITECTURES
from vidgraph.features.vlm.frames import choose_frames, encode_frames
from vidgraph.models.smolvlm.config import load_config
from vidgraph.models.smolvlm.language import LanguageModel, LayerCache
from vidgraph.models.smolvlm.processor import chat_template, prepare_frame
from vidgraph.models.smolvlm.vision import VisionTower
from vidgraph.models.vlm.prompts import Text
from vidgraph.models.vlm.sentences import (
    NO_REPEAT_NGRAM,
    Draft,
    caption_of,
    has_enough,
    limits_for,
)
from vidgraph.system.onednn import faster_products
from vidgraph.video.sampled import SampledClip
from vidgraph.weights.hub import fetch_model
from vidgraph.weights.mapped import Checkpoint, Unsupported

BATCH_TOKENS = 2048  # Of the prompts that are answered together. Each takes 80 kB of cache.


@dataclass
class _Sequence:
    prompt: list[int]
    cache: list[LayerCache]
    logits: Float[Tensor, " vocabulary"]  # Of its next token.
    answer: list[int] = field(default_factory=list)


class SmolVLM:
    def __init__(self, folder: Path, revision: str, int8: bool) -> None:
        """Raise Unsupported for a checkpoint that transformers must run, or refuse."""
        self.config, self._tokenizer = load_config(folder), _load_tokenizer(folder)
        self.text = Text(self._tokenizer, ARCHITECTURES["smolvlm"])
        weights = Checkpoint(fetch_model(str(folder))[1], revision, int8)
        self.language = LanguageModel(weights, self.config.text_config)
        self.tower = VisionTower(weights, self.config)
        # Once a block this large has been freed, glibc keeps smaller ones for reuse (see
        # M_MMAP_THRESHOLD in mallopt(3)). Page faults would take a fifth of the tower's time.
        torch.empty(31 << 20, dtype=torch.uint8)

    @torch.inference_mode()
    @faster_products()
    def extract(self, clip: SampledClip) -> Arrays:
        """Return what the `tokens` stage stores for all of a clip's frames."""
        shown = choose_frames(clip, clip.frame_count)
        tokens = encode_frames(
            lambda frame: self.tower(prepare_frame(frame, self.config.video)),
            torch.from_numpy(shown.pixels),
        )
        return {
            "features": to_float16(tokens.numpy(), "these frames"),
            "prompt": self._template_ids(chat_template(shown, self.config.image_seq_len)),
        }

    def _template_ids(self, template: str) -> np.ndarray:
        """Tokenise our own text, in which control tokens count as such."""
        self._tokenizer.encode_special_tokens = False
        try:
            return np.array(self._tokenizer.encode(template).ids, np.int32)
        finally:
            self._tokenizer.encode_special_tokens = True

    def caption(self, clips: list[Arrays], instruction: str) -> list[str]:
        """Return a caption for each result of `extract`."""

        def again(clip: Arrays) -> Draft:
            return self.generate([clip], instruction, NO_REPEAT_NGRAM)[0]

        count = max(BATCH_TOKENS // max(len(clip["prompt"]) for clip in clips), 1)
        batches = (clips[first : first + count] for first in range(0, len(clips), count))
        drafts = [draft for batch in batches for draft in self.generate(batch, instruction)]
        sentences, _ = limits_for(instruction)
        return [
            caption_of(draft, sentences, partial(again, clip))
            for draft, clip in zip(drafts, clips, strict=True)
        ]

    @torch.inference_mode()
    @faster_products()
    def generate(self, clips: list[Arrays], instruction: str, ngram: int = 0) -> list[Draft]:
        """Return each clip's greedy answer. With `ngram`, no run of so many tokens comes twice."""
        limits, end = limits_for(instruction), self.text.end
        running = [self._prefill(clip, instruction) for clip in clips]
        answers = [one.answer for one in running]
        while True:
            for one in running:
                one.logits[self._banned(one, ngram)] = -torch.inf
                one.answer.append(int(one.logits.argmax()))
            if not (running := [one for one in running if self._goes_on(one.answer, *limits)]):
                return [Draft(self.text.decode(ids), len(ids), ids[-1] == end) for ids in answers]
            last = self.language.embed(torch.tensor([one.answer[-1] for one in running]))
            logits = self.language.read(last, [one.cache for one in running])
            for one, own in zip(running, logits, strict=True):
                one.logits = own

    def _prefill(self, clip: Arrays, instruction: str) -> _Sequence:
        prompt = self.text.instructed(clip["prompt"].tolist(), instruction)
        ids, cache = torch.tensor(prompt), self.language.new_cache()
        states = self.language.embed(ids)
        states[ids == self.config.image_token_id] = torch.tensor(clip["features"]).float()
        return _Sequence(prompt, cache, self.language.read(states, [cache])[0])

    def _banned(self, sequence: _Sequence, ngram: int) -> list[int]:
        """Return the tokens that can't come next. An answer is never empty."""
        banned = self.text.control - {self.text.end} if sequence.answer else self.text.control
        ids = sequence.prompt + sequence.answer
        runs = (ids[at : at + ngram] for at in range(len(ids) - ngram + 1)) if ngram else ()
        return [*banned, *(run[-1] for run in runs if run[:-1] == ids[1 - ngram :])]

    def _goes_on(self, answer: list[int], sentences: int | None, longest: int) -> bool:
        if answer[-1] == self.text.end or len(answer) >= longest:
            return False
        return not has_enough(self.text.decode(answer), sentences)


def _load_tokenizer(folder: Path) -> Tokenizer:
    try:
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # The library raises no narrower one.
        raise Unsupported(f"its tokenizer.json can't be read ({error})") from error
