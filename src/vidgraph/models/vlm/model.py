"""The language model of a pretrained video-language model, reading stored visual tokens."""

import logging
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformers import GenerationConfig, StoppingCriteriaList
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures

from vidgraph.features.fetch import locate_network
from vidgraph.features.vlm import ARCHITECTURES
from vidgraph.features.vlm.loading import load_tower
from vidgraph.models.base import Samples, TextCaptioner
from vidgraph.models.card import ModelCard, network_record
from vidgraph.models.data import Stores
from vidgraph.models.settings import DecodeSettings
from vidgraph.models.vlm import STORE, ZeroShotRecipe, memory, thoughts
from vidgraph.models.vlm.prompts import PROMPT, Packed, Prompt, Text, left_padded
from vidgraph.models.vlm.sentences import (
    NO_REPEAT_NGRAM,
    SENTENCE_TOKENS,
    Draft,
    caption_of,
    has_enough,
    limits_for,
)
from vidgraph.system.devices import free_memory
from vidgraph.weights.pretrained import load_processor, place

log = logging.getLogger(__name__)
CPU_TOKENS, GPU_TOKENS = 4096, 32_768  # At once in generation, over all clips and beams.
Answers = list[list[Tensor]]  # For each clip, its captions' ids, each with the end token.


class Pretrained(TextCaptioner):
    made_for_bfloat16 = True
    recipe: ZeroShotRecipe
    warns_of_frames = True  # Once, if a clip has too few to show motion.
    closes_thought = True  # That a Thinking model's template opens.
    activation_budget = 0.0  # Bytes. A pass that would keep more uses gradient checkpointing.

    def __init__(self, card: ModelCard, folder: Path) -> None:
        """`folder` holds the pretrained model."""
        super().__init__(card.recipe_as(ZeroShotRecipe))
        self.model_card, self.network = card, load_tower(folder, "language")
        self.architecture = ARCHITECTURES[self.network.config.model_type]
        self.text = Text(load_processor(folder).tokenizer.backend_tokenizer, self.architecture)
        self.placeholder = getattr(self.network.config, f"{self.architecture.modality}_token_id")
        # The publishers' own would sample, or penalise repetition, wherever ours is silent.
        self.network.generation_config = GenerationConfig(
            eos_token_id=self.text.end, pad_token_id=self.text.end, use_cache=True
        )
        # The most sentences and tokens in a caption.
        limits: Any = card.details.get("limits") or limits_for(self.recipe.model.prompt)
        self.sentences, self.longest = limits

    @classmethod
    def load_model(cls, card: ModelCard, folder: Path) -> Self:
        return cls(card, locate_network(network_record(folder, STORE)))

    def place_model(self, device: torch.device, dtype: torch.dtype | None = None) -> Self:
        dtype = dtype or torch.float32
        frozen = [weight for weight in self.network.parameters() if not weight.requires_grad]
        too_large = 4 * sum(weight.numel() for weight in frozen) > 0.75 * free_memory(device)
        if dtype == torch.float32 and too_large and {w.dtype for w in frozen} == {torch.bfloat16}:
            log.info("To fit the memory, weights stay in bfloat16 and are upcast at each use.")
            place(self.network, device, torch.bfloat16)
            memory.upcast_on_use(self.network)
            return self  # Without a budget, since a pass would keep the upcast weights.
        place(self.network, device, dtype)
        self.activation_budget = free_memory(device) / 2
        if device.type == "cpu":
            self.activation_budget = min(self.activation_budget, memory.CPU_ACTIVATION_BYTES)
        return self

    def collate_clips(self, stores: Stores, ids: list[str], device: torch.device) -> list[Prompt]:
        return [self._prompt(stores[STORE], clip) for clip in ids]

    def _prompt(self, store: Any, clip: str) -> Prompt:
        def stored(name: str) -> Tensor:
            return torch.from_numpy(np.array(store.read(clip, name)))

        template = stored("prompt").tolist()
        if self.closes_thought:
            template = self.text.without_thinking(template)
        ids = torch.tensor(self.text.instructed(template, self.recipe.model.prompt))
        if self.architecture.modality == "image":
            return Prompt(ids, torch.arange(len(ids))[None], stored("features"))
        if stored("grid")[0] == 1 and self.warns_of_frames:
            self.warns_of_frames = False
            log.warning(
                "%s fuses frames in pairs, so here it sees one time step, and no motion. "
                "Give it at least 4 frames, with --frames or `sampling.frames`.",
                self.architecture.title,
            )
        positions, _ = self.network.model.get_rope_index(
            ids[None],
            mm_token_type_ids=2 * (ids[None] == self.placeholder),  # 2 marks a video's tokens.
            video_grid_thw=stored("grid")[None],
            second_per_grid_ts=stored("seconds"),
        )
        return Prompt(ids, positions[:, 0], stored("features"))

    def collate_captions(self, examples: list[tuple[int, str]], clips: list[Prompt]) -> Answers:
        answers: Answers = [[] for _ in clips]
        for clip, caption in examples:
            answers[clip].append(torch.tensor(self.text.answer(caption)))
        return answers

    def split_captions(self, captions: Answers) -> list[Answers]:
        passes = zip_longest(*map(memory.split_answers, captions), fillvalue=list[Tensor]())
        return [list(one) for one in passes]

    def losses(
        self, clips: list[Prompt], captions: Answers, teacher: float = 1.0
    ) -> dict[str, Tensor]:
        return {"tokens": self._token_losses(clips, captions, banned=[]).sum()}

    def loss_counts(self, captions: Answers) -> Mapping[str, Tensor | int]:
        return {"tokens": sum(len(answer) for own in captions for answer in own)}

    def _token_losses(
        self, clips: list[Prompt], answers: Answers, banned: list[int]
    ) -> Float[Tensor, " answer"]:
        head, config = self.network.lm_head, self.network.config.text_config
        states, targets = self.answer_states(clips, answers)
        return memory.token_losses(head, states, targets, config.vocab_size, banned)

    def answer_states(
        self, clips: list[Prompt], answers: Answers
    ) -> tuple[Float[Tensor, "answer dim"], Int[Tensor, " answer"]]:
        """Return the last hidden states and their targets, from one pass over each prompt."""
        packed, decoder = Packed.of(clips, answers), self.network.get_decoder()
        memory.checkpoint_if_needed(decoder, packed.ids.numel(), self.activation_budget)
        inputs = self._inputs(clips, packed.ids, packed.positions)
        output = self.network.model(**inputs, attention_mask=packed.visible, use_cache=False)
        return output.last_hidden_state[packed.blocks > PROMPT], packed.targets

    def _read(self, clips: list[Prompt], ids: Tensor, positions: Tensor, **options: Any) -> Any:
        return self.network(**self._inputs(clips, ids, positions), **options)

    def _inputs(self, clips: list[Prompt], ids: Tensor, positions: Tensor) -> dict[str, Any]:
        """The network refuses tokens whose number is not that of the placeholders."""
        width = self.network.config.text_config.hidden_size
        layers = zip(*(clip.visual.split(width, dim=1) for clip in clips), strict=True)
        first, *deeper = cast(list[Any], list(layers))  # For each layer, a tensor a clip.
        seen = BaseModelOutputWithDeepstackFeatures(pooler_output=first, deepstack_features=deeper)
        return {
            "input_ids": ids,
            "position_ids": positions.squeeze(0),
            "mm_encoder_outputs": {self.architecture.modality: seen},
        }

    def generate_captions(self, clips: list[Prompt], decode: DecodeSettings) -> list[str]:
        each = decode.beam_size * (max(len(clip.ids) for clip in clips) + SENTENCE_TOKENS)
        count = max((CPU_TOKENS if clips[0].ids.is_cpu else GPU_TOKENS) // each, 1)
        batches = (clips[first : first + count] for first in range(0, len(clips), count))
        return [caption for batch in batches for caption in self._captions(batch, decode)]

    def _captions(self, clips: list[Prompt], decode: DecodeSettings) -> list[str]:
        drafts = zip(clips, self._drafts(clips, decode), strict=True)
        return [self._caption(clip, draft, decode) for clip, draft in drafts]

    def _caption(self, clip: Prompt, draft: Draft, decode: DecodeSettings) -> str:
        if thought := thoughts.empty_thought(draft.text):  # The model began to reason by itself.
            clip = clip.followed_by(self.text.encode(thought))
            [draft] = self._drafts([clip], decode)
        return caption_of(
            draft, self.sentences, lambda: self._drafts([clip], decode, NO_REPEAT_NGRAM)[0]
        )

    def _drafts(self, clips: list[Prompt], decode: DecodeSettings, ngram: int = 0) -> list[Draft]:
        options: dict[str, Any] = {"num_beams": decode.beam_size, "no_repeat_ngram_size": ngram}
        if decode.beam_size > 1:
            options["length_penalty"] = decode.length_penalty
        written = self._generate(clips, decode.beam_size, **options)
        return [Draft(self.text.decode(ids), len(ids), ids[-1] == self.text.end) for ids in written]

    def sample_captions(self, clips: list[Prompt], count: int) -> Samples:
        """Drawn without gradients, and then scored in one shared pass."""
        options = {"do_sample": True, "top_k": 0, "num_return_sequences": count}
        drawn = self._generate(clips, count, **options)
        torch.clear_autocast_cache()  # It holds the adapters' copies without their gradients.
        device, starts = clips[0].ids.device, range(0, len(drawn), count)
        answers = [
            [torch.tensor(ids, device=device) for ids in drawn[s : s + count]] for s in starts
        ]
        tokens = -self._token_losses(clips, answers, self._banned)
        sums = torch.stack([own.sum() for own in tokens.split([len(ids) for ids in drawn])])
        texts = [[self.text.decode(ids).strip() for ids in drawn[s : s + count]] for s in starts]
        return Samples(texts, sums.view(-1, count))

    @property
    def _banned(self) -> list[int]:
        return sorted(self.text.control - {self.text.end})

    @torch.no_grad()
    def _generate(self, clips: list[Prompt], copies: int, **options: Any) -> list[list[int]]:
        """Each answer's ids, up to its end token. A clip's beams or draws share its prompt."""
        ids, mask, positions = left_padded(clips, self.text.end)
        cache = self._read(
            clips,
            ids[:, :-1],
            positions[..., :-1],
            attention_mask=mask[:, :-1],
            logits_to_keep=1,
            use_cache=True,
        ).cache
        cache.batch_repeat_interleave(copies)
        start = ids.shape[1]

        def is_done(input_ids: Tensor, scores: Any, **_: Any) -> Tensor:
            texts = map(self.text.decode, input_ids[:, start:].tolist())
            done = [has_enough(text, self.sentences) for text in texts]
            return input_ids.new_tensor(done, dtype=torch.bool)

        written = self.network.generate(
            input_ids=ids,
            attention_mask=mask,
            position_ids=positions[0],  # In text, all axes have the same.
            cache=cache,
            max_new_tokens=self.longest,
            suppress_tokens=self._banned,
            begin_suppress_tokens=None if options.get("do_sample") else [self.text.end],
            stopping_criteria=StoppingCriteriaList([] if options.get("do_sample") else [is_done]),
            **options,
        )
        rows, end = written[:, start:].tolist(), self.text.end
        return [row[: row.index(end) + 1] if end in row else row for row in rows]
