"""Runs any image-text-to-text model of transformers on frames, through its own processor."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import UInt8
from PIL import Image
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteria, StoppingCriteriaList
from transformers.video_utils import VideoMetadata

from vidgraph.captioning.backends.base import ClipRefused
from vidgraph.errors import VidgraphError, is_out_of_memory
from vidgraph.features.vlm.tokens import shown
from vidgraph.models.vlm import DEFAULT_PROMPT, thoughts
from vidgraph.models.vlm.sentences import (
    NO_REPEAT_NGRAM,
    Draft,
    caption_of,
    has_enough,
    limits_for,
)
from vidgraph.system.onednn import faster_products
from vidgraph.video.sampled import SampledClip
from vidgraph.weights.image_text import load_image_text_model
from vidgraph.weights.pretrained import load_processor

log = logging.getLogger(__name__)
THINKING_TOKENS = 4096
# What asks a model without a chat template for a caption, if that is not an empty text.
TASK_PROMPTS = {"paligemma": "caption en", "florence2": "<CAPTION>"}
_GREEDY = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "min_new_tokens": 1}
Frames = UInt8[np.ndarray, "frame height width 3"]


class Layout(NamedTuple):
    """One way to hand a clip to a processor."""

    modality: str  # `video` or `image`.
    all_frames: bool  # Or only the middle one.
    text: str | None

    def __str__(self) -> str:
        if self.modality == "video":
            return "as a video"
        return "as a series of images" if self.all_frames else "as one image"


class PixelModel:
    def __init__(
        self, name: str, folder: Path, prompt: str, device: torch.device, mixed_precision: bool
    ) -> None:
        """Load the model, and find a layout in which it sees the frames."""
        self.name, self.device, self.prompt = name, device, prompt
        self.processor = load_processor(folder)
        self.network = load_image_text_model(folder, device, mixed_precision)
        self.sentences, self.longest = limits_for(prompt)
        generation, tokenizer = self.network.generation_config, self.processor.tokenizer
        if generation.eos_token_id is None:
            generation.eos_token_id = tokenizer.eos_token_id
        self.template = self._chat_template()
        self.layout = self._seeing_layout()

    def _chat_template(self) -> str | None:
        template = getattr(self.processor, "chat_template", None)
        if isinstance(template, dict):
            template = template.get("default")
        return template or None

    def _layouts(self) -> Iterator[Layout]:
        """Yield those to try, the best first."""
        if self.template is None:
            if self.prompt == DEFAULT_PROMPT:
                yield Layout("image", False, TASK_PROMPTS.get(self.network.config.model_type))
            yield Layout("image", False, self.prompt)
            return
        if getattr(self.processor, "video_processor", None):
            yield Layout("video", True, self.prompt)
        yield Layout("image", True, self.prompt)
        yield Layout("image", False, self.prompt)

    def _seeing_layout(self) -> Layout:
        """Return the first layout in which each frame changes what the model would say.

        A template, a processor or a network can each drop frames without an error.
        """
        dark, bright = np.random.default_rng(0).integers(0, 128, (2, 224, 224, 3), np.uint8)
        bright += 128
        faults = {}
        for layout in self._layouts():
            clips = [(dark, dark), (dark, bright), (bright, dark)][: 2 + layout.all_frames]
            try:
                first, *others = (self._first_logits(layout, np.stack(clip)) for clip in clips)
            except Exception as error:  # Processors and networks raise no narrower one.
                if is_out_of_memory(error):
                    raise
                faults[str(layout)] = _reason(error)
                continue
            if first.isnan().any():
                faults[str(layout)] = "its output is NaN, which --float32 may cure"
            elif any(torch.equal(first, other) for other in others):
                faults[str(layout)] = "its output ignores a frame"
            else:
                for way, fault in faults.items():
                    log.info("%s can't take a clip %s (%s).", self.name, way, fault)
                return layout
        tried = "".join(f"\n  {way}: {fault}" for way, fault in faults.items())
        hints = ["Choose another model, or serve this one and give --server."]
        if self.template is None:
            hints.append("It has no chat template: is a file missing?")
        if self.device.type == "mps":
            hints.append("It may need --device cpu.")
        raise VidgraphError(
            f"{self.name} can't be shown a clip, so it would caption blind:{tried}\n"
            + " ".join(hints)
        )

    def _first_logits(self, layout: Layout, frames: Frames) -> Tensor:
        found = []

        def note(_: Tensor, scores: Tensor) -> Tensor:
            found.append(scores.clone())
            return scores

        metadata = VideoMetadata(len(frames), 1, duration=2, frames_indices=[*range(len(frames))])
        # Idefics3 would enlarge even these small frames into 17 tiles each.
        pictures = getattr(self.processor, "image_processor", None)
        tiles = layout.modality == "image" and getattr(pictures, "do_image_splitting", False)
        options = {"do_image_splitting": False} if tiles else {}
        inputs = self._inputs(layout, frames, metadata, **options)
        self._generate(inputs, max_new_tokens=1, logits_processor=LogitsProcessorList([note]))
        return found[0]

    def _inputs(
        self, layout: Layout, frames: Frames, metadata: VideoMetadata, **options: Any
    ) -> Any:
        chosen = frames if layout.all_frames else [frames[len(frames) // 2]]
        images = [Image.fromarray(frame) for frame in chosen]
        if self.template is None:
            return self.processor(images=images[0], text=layout.text, return_tensors="pt")
        parts: list[dict[str, Any]] = [{"type": "image", "image": image} for image in images]
        if layout.modality == "video":
            parts = [{"type": "video", "video": frames}]
            options |= {"video_metadata": [metadata], "do_sample_frames": False}
        turns = [{"role": "user", "content": [*parts, {"type": "text", "text": layout.text}]}]
        chat = partial(
            self.processor.apply_chat_template, add_generation_prompt=True, enable_thinking=False
        )
        closing = thoughts.closing(chat(turns))
        control = self.processor.tokenizer.added_tokens_encoder
        return chat(
            turns,
            chat_template=f"{self.template}{{{{ {closing!r} }}}}" if closing else None,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            sanitize_control_tokens=any(token in str(layout.text) for token in control),
            processor_kwargs=options,
        )

    @torch.no_grad()
    @faster_products()
    def _generate(self, inputs: Any, **options: Any) -> None:
        """The publishers' own settings would sample, or penalise repetition."""
        moved = inputs.to(self.device, self.network.dtype)
        self.network.generate(**moved, **_GREEDY, use_cache=True, **options)

    def caption(self, clip: SampledClip, hint: str | None = None) -> str:
        """Return the caption of a clip's sampled frames. A `hint` goes before the prompt."""
        layout = self.layout._replace(text=f"{hint} {self.prompt}") if hint else self.layout
        videos = self.layout.modality == "video" and self.processor.video_processor
        together = getattr(videos, "temporal_patch_size", None) or 1
        try:
            inputs = self._inputs(layout, *shown(clip, clip.frame_count, together))
        except ValueError as error:
            raise ClipRefused(f"{self.name} can't take its frames ({_reason(error)}).") from error
        draft = partial(self._draft, inputs, self._room(inputs))
        again = partial(draft, no_repeat_ngram_size=NO_REPEAT_NGRAM)
        if not (caption := caption_of(draft(), self.sentences, again)):
            raise ClipRefused(f"{self.name} answered with no words. Try another --prompt.")
        return caption

    def _room(self, inputs: Any) -> int:
        """Return how many tokens the model may write, within its context."""
        config, most = self.network.config.get_text_config(), self.longest + THINKING_TOKENS
        context = getattr(config, "max_position_embeddings", None)
        if not context or self.network.config.is_encoder_decoder or "input_ids" not in inputs:
            return min(most, (context or most) - 2)
        if (length := inputs["input_ids"].shape[1]) >= context - min(self.longest, context // 4):
            raise VidgraphError(
                f"A clip takes {length:,} tokens, which leaves no room for a caption in the "
                f"{context:,} that {self.name} can read. Ask for fewer with --frames."
            )
        return min(most, context - length)

    def _draft(self, inputs: Any, room: int, **options: Any) -> Draft:
        answer = _Answer(self.processor.tokenizer, self.sentences, self.longest)
        criteria = StoppingCriteriaList([answer])
        self._generate(inputs, max_new_tokens=room, stopping_criteria=criteria, **options)
        if answer.thinking:
            raise ClipRefused(
                f"{self.name} was still reasoning after {len(answer.ids):,} tokens. "
                "Choose its Instruct version."
            )
        ends = np.ravel(self.network.generation_config.eos_token_id)
        finished = not answer.stopped and (len(answer.ids) < room or answer.ids[-1] in ends)
        return Draft(answer.text, len(answer.ids), finished)


class _Answer(StoppingCriteria):
    """Collects the tokens that follow any thoughts, and stops when they make a caption.

    What `generate` returns may or may not start with the prompt, depending on the family.
    """

    def __init__(self, tokenizer: Any, sentences: int | None, longest: int) -> None:
        self.tokenizer, self.sentences, self.longest = tokenizer, sentences, longest
        self.ids: list[int] = []
        self.thinking = self.stopped = False

    @property
    def text(self) -> str:
        return thoughts.answer_of(self.tokenizer.decode(self.ids, skip_special_tokens=True))

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        self.ids.append(int(input_ids[0, -1]))
        written = self.tokenizer.decode(self.ids).strip()
        if written.endswith(tuple(thoughts.TAGS.values())):
            self.ids, written = [], ""
        self.thinking = written.startswith(tuple(thoughts.TAGS))
        enough = has_enough(self.text, self.sentences)
        self.stopped = not self.thinking and (enough or len(self.ids) >= self.longest)
        return input_ids.new_full((1,), self.stopped, dtype=torch.bool)


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
