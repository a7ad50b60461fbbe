"""A clip's visual tokens, with all that the language model needs to read them.

`features` [token, dim] are the tokens; Qwen3-VL's for its first layers follow along `dim`.
`prompt` [id] is the model's chat template around them, with the timestamps, and no instruction.
Qwen's positions also need `grid` (time, height, width) and `seconds` for one step of its time.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.video_utils import VideoMetadata

from vidgraph.cache.store import Arrays
from vidgraph.cache.store_writer import to_float16
from vidgraph.errors import VidgraphError
from vidgraph.features.batching import Extractor
from vidgraph.features.vlm import ARCHITECTURES
from vidgraph.features.vlm.frames import TICKS, choose_frames, encode_frames
from vidgraph.features.vlm.loading import load_tower
from vidgraph.settings.extractors import TokenSettings
from vidgraph.system.devices import has_bfloat16
from vidgraph.system.onednn import faster_products
from vidgraph.video.sampled import SampledClip
from vidgraph.weights.pretrained import load_processor, place

_TURN = [{"role": "user", "content": [{"type": "video"}, {"type": "text", "text": ""}]}]


def shown(clip: SampledClip, frames: int, together: int) -> tuple[np.ndarray, VideoMetadata]:
    """Return the chosen frames, uint8 [frame, height, width, 3], and their times."""
    pixels, ticks, length = choose_frames(clip, frames, together)
    return pixels, VideoMetadata(length, TICKS, duration=length / TICKS, frames_indices=ticks)


class VisualTokens(Extractor):
    def __init__(self, folder: Path, settings: TokenSettings, device: torch.device) -> None:
        self.device, self.batch_size, self.frames = device, 1, settings.frames
        self.processor, self.network = load_processor(folder), load_tower(folder, "vision")
        self.architecture = ARCHITECTURES[self.network.config.model_type]
        self.network.set_submodule(self.architecture.decoder, torch.nn.Identity())
        del self.network.lm_head
        place(self.network, device, torch.float32)
        try:
            self.template = self.processor.apply_chat_template(_TURN, add_generation_prompt=True)
        except ValueError as error:
            raise VidgraphError(
                f"{folder}: the model's processor has no chat template. "
                "Copy or download the model again."
            ) from error

    def use_mixed_precision(self) -> None:
        """These models were trained in bfloat16, and some overflow in float16."""
        if has_bfloat16(self.device):
            place(self.network, self.device, torch.bfloat16)

    def inputs(self, clip: SampledClip) -> Iterator[Any]:
        """One for the whole clip: what the model's own processor makes of it."""
        frames, metadata = shown(clip, self.frames, self.architecture.frames_together)
        yield self.processor(
            text=[self.template],
            videos=[torch.from_numpy(frames).permute(0, 3, 1, 2)],
            video_metadata=[metadata],
            do_sample_frames=False,
            input_data_format="channels_first",
            return_tensors="pt",
        )

    @torch.inference_mode()
    @faster_products()
    def forward(self, batch: Any) -> dict[str, torch.Tensor]:
        if self.architecture.modality == "image":  # Frame by frame, which bounds the memory.
            frames = batch["pixel_values"].to(self.device).split(1, dim=1)
            return {"features": encode_frames(self._encode_frame, frames)}
        pixels, grid = batch["pixel_values_videos"], batch["video_grid_thw"]
        output = self.network.get_video_features(pixels.to(self.device), grid.to(self.device))
        layers = [output.pooler_output, *output.get("deepstack_features", ())]
        return {
            "features": torch.cat([tokens for [tokens] in layers], dim=1),
            "grid": grid[0],
            "seconds": torch.as_tensor(batch.get("second_per_grid_ts", [1.0])),
        }

    def _encode_frame(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network.get_image_features(pixels).pooler_output[0]

    def extract(self, clip: SampledClip, inputs: Iterable[Any] | None = None) -> Arrays:
        [prepared] = inputs or self.inputs(clip)
        outputs = self.forward(prepared)
        features = to_float16(outputs.pop("features").float().cpu().numpy(), "these frames")
        arrays = {name: value.numpy() for name, value in outputs.items()}
        return arrays | {"features": features, "prompt": prepared["input_ids"][0].int().numpy()}
