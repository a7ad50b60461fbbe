"""Grounding DINO (Liu et al., 2024). Only its backbone needs no text.

The backbone's maps are larger than the picture, so what is stored is the picture.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torchvision.ops import box_convert

from vidgraph.cache.store import Arrays
from vidgraph.features.open_vocabulary.detector import Answer, Detector

_QUERY_TOKENS = 16  # Beyond these, a query is cut, as OWL's are.


class _Computed(nn.Module):
    """Stands in for the backbone, with its output for one picture."""

    def __init__(self, backbone: Any, pixels: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.position_embedding = backbone.position_embedding
        self.maps, self.positions = backbone(pixels["pixel_values"], pixels["pixel_mask"])

    def forward(self, *_: Any) -> Any:
        return self.maps, list(self.positions)  # The model appends to this list.


class GroundingDino(Detector):
    def look(self, picture: np.ndarray) -> Arrays:
        return {"pixels": picture}

    @torch.inference_mode()
    def ask(self, seen: Arrays, groups: Sequence[Sequence[str]]) -> list[Answer]:
        pixels = self.processor.image_processor(
            [np.array(seen["pixels"])], input_data_format="channels_last", return_tensors="pt"
        ).to(self.device)
        backbone = self.network.model.backbone
        self.network.model.backbone = _Computed(backbone, pixels)
        try:
            return [self._answer(pixels, group) for group in groups]
        finally:
            self.network.model.backbone = backbone

    def _answer(self, pixels: Any, queries: Sequence[str]) -> Answer:
        """A query scores as the best of its own tokens, as the published thresholds assume."""
        boxes, scores = [], []
        for ids, spans in self._texts(queries):
            output = self.network(input_ids=torch.tensor([ids], device=self.device), **pixels)
            by_token = output.logits[0].sigmoid()  # [box, token]
            scores.append(torch.stack([by_token[:, span].amax(dim=1) for span in spans]))
            boxes.append(box_convert(output.pred_boxes[0], "cxcywh", "xyxy").clamp(0, 1))
        return Answer(torch.cat(boxes).cpu().numpy(), torch.block_diag(*scores).cpu().numpy())

    def _texts(self, queries: Sequence[str]) -> Iterator[tuple[list[int], list[slice]]]:
        """As `a dog. a ball.`, with each query's place, in as many parts as the model needs."""
        tokenizer, spans = self.processor.tokenizer, list[slice]()
        ids, stop = [tokenizer.cls_token_id], tokenizer.convert_tokens_to_ids(".")
        for query in queries:
            own = tokenizer(query, add_special_tokens=False, split_special_tokens=True)["input_ids"]
            own = own[-_QUERY_TOKENS:] or [tokenizer.unk_token_id]
            if spans and len(ids) + len(own) + 2 > self.network.config.max_text_len:
                yield [*ids, tokenizer.sep_token_id], spans
                ids, spans = ids[:1], []
            spans.append(slice(len(ids), len(ids) + len(own)))
            ids += [*own, stop]
        yield [*ids, tokenizer.sep_token_id], spans
