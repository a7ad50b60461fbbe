"""Embeds frames and captions with SigLIP 2, so that they can be compared."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel

from vidgraph.models.vlm.sentences import sentence_ends
from vidgraph.system.onednn import faster_products
from vidgraph.weights.pretrained import load_network, load_processor, place


class Judge:
    """It computes in float32 everywhere, since the threshold for its score was chosen so."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.processor, self.device = load_processor(folder), device
        self.network = load_network(AutoModel, folder)
        place(self.network, device, torch.float32)

    def embed_frames(self, frames: Sequence[np.ndarray]) -> Float[Tensor, " dim"]:
        """Return the direction of the mean of the frames' embeddings."""
        return _mean_direction(self.embed_each_frame(frames))

    @torch.inference_mode()
    @faster_products()
    def embed_each_frame(self, frames: Sequence[np.ndarray]) -> Float[Tensor, "frame dim"]:
        """Return a unit vector for each uint8 [height, width, 3] frame."""
        inputs = self.processor.image_processor(
            frames, input_data_format="channels_last", return_tensors="pt"
        )
        return normalize(self.network.get_image_features(**inputs.to(self.device)).pooler_output)

    @torch.inference_mode()
    @faster_products()
    def embed_caption(self, caption: str) -> Float[Tensor, " dim"]:
        """Return the direction of the mean of its sentences, as the network reads few tokens."""
        edges = sorted({0, *sentence_ends(caption), len(caption.rstrip())})
        sentences = [caption[start:end].strip().lower() for start, end in pairwise(edges)]
        # It was trained on lower case, padded to its full length and without a mask.
        length = self.network.config.text_config.max_position_embeddings
        tokens = self.processor.tokenizer(
            sentences or [""], padding="max_length", max_length=length, truncation=True
        )
        ids = torch.tensor(tokens["input_ids"], device=self.device)
        output = self.network.get_text_features(input_ids=ids)
        return _mean_direction(normalize(output.pooler_output))


def _mean_direction(vectors: Float[Tensor, "count dim"]) -> Float[Tensor, " dim"]:
    return normalize(vectors.mean(dim=0), dim=0)
