"""Made-up clips, and what transformers itself makes of them."""

import numpy as np
from PIL import Image
from transformers.video_utils import VideoMetadata

from vidgraph.video.sampled import SampledClip, pack_jpegs, to_jpeg


def clip_of(seed, frames=4, size=(64, 48), start=100.0, seconds=12.0):
    """A segment from the middle of a long video. Its colour follows the seed's parity."""
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 90, (frames, size[1], size[0], 3), np.uint8)
    pixels[..., seed % 2] += 160
    jpegs = [to_jpeg(Image.fromarray(one), 92) for one in pixels]
    times = start + (np.arange(frames) + 0.5) * seconds / frames
    return SampledClip(pack_jpegs(jpegs, jpegs, [[one] for one in jpegs], times, size))


def from_pixels(processor, clip, instruction, answer=None, seconds=12.0):
    """The inputs that transformers' own chat template and processor make, at 20 frames a second."""
    total, count = round(20 * seconds), clip.frame_count
    numbers = [round((part + 0.5) * total / count) for part in range(count)]
    turns = [
        {"role": "user", "content": [{"type": "video"}, {"type": "text", "text": instruction}]}
    ]
    if answer:
        turns.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
    text = processor.apply_chat_template(turns, add_generation_prompt=not answer)
    return processor(
        text=[text.removesuffix("\n") if answer else text],
        videos=[np.stack([clip.frame(number) for number in range(count)])],
        video_metadata=[VideoMetadata(total, 20, duration=seconds, frames_indices=numbers)],
        do_sample_frames=False,
        return_tensors="pt",
    )
