"""Tiny random models of each architecture, saved as transformers saves them."""

import numpy as np
import torch
import transformers as tf
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers.video_utils import VideoMetadata

from vidgraph.video.sampled import SampledClip, pack_jpegs, to_jpeg

WIDTH = 32
TEXT = {
    "hidden_size": WIDTH,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.2,  # So that the picture and the positions matter to the logits.
}
VISION = {"hidden_size": 16, "intermediate_size": 16, "initializer_range": 0.2}
SMOL_TOKENS = ["<|im_start|>", "<end_of_utterance>", "<image>"]
SMOL_TOKENS += ["<fake_token_around_image>", "<global-img>"]
QWEN_TOKENS = [f"<|{name}|>" for name in ("im_start", "im_end", "vision_start", "vision_end")]
QWEN_TOKENS += ["<|image_pad|>", "<|video_pad|>"]
QWEN_TEMPLATE = (
    "<|im_start|>system\nBe of help.<|im_end|>\n"
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ '<|vision_start|><|video_pad|><|vision_end|>' if part.type == 'video' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def _tokenizer(control):
    """With merges, some of them across line ends, so that joining texts changes their ids."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=330, initial_alphabet=alphabet, show_progress=False)
    said = ["Describe this video in one short sentence.\n\n", " A Dog! Two CATS. Frame from user"]
    backend.train_from_iterator(said, trainer)
    backend.add_special_tokens(control)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token=control[1], pad_token=control[1]
    )


def _smolvlm():
    tokenizer, sizes = _tokenizer(SMOL_TOKENS), {"longest_edge": 32}
    processor = tf.SmolVLMProcessor(
        tf.SmolVLMImageProcessor(size=sizes, max_image_size=sizes),
        tokenizer,
        tf.SmolVLMVideoProcessor(size=sizes, max_image_size=sizes),
        image_seq_len=4,
    )
    vision = {"image_size": 32, "patch_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    return processor, tf.SmolVLMConfig(
        text_config=TEXT | {"vocab_size": len(tokenizer), "pad_token_id": None},
        vision_config=VISION | vision,
        image_token_id=processor.image_token_id,
        scale_factor=2,
        pad_token_id=128_002,  # As in the published models: beyond the vocabulary.
        use_cache=False,
    )


def _qwen(processor_class, video_class, config_class, text, vision):
    tokenizer = _tokenizer(QWEN_TOKENS)
    pictures = {"patch_size": 8, "size": {"shortest_edge": 256, "longest_edge": 1 << 16}}
    processor = processor_class(
        tf.Qwen2VLImageProcessor(**pictures), tokenizer, video_class(**pictures), QWEN_TEMPLATE
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    own = {"depth": 2, "num_heads": 2, "patch_size": 8, "out_hidden_size": WIDTH}
    ids = dict(zip(QWEN_TOKENS, tokenizer.convert_tokens_to_ids(QWEN_TOKENS), strict=True))
    return processor, config_class(
        text_config=TEXT | text | {"vocab_size": len(tokenizer), "rope_parameters": rope},
        vision_config=VISION | own | vision,
        image_token_id=ids["<|image_pad|>"],
        video_token_id=ids["<|video_pad|>"],
        vision_start_token_id=ids["<|vision_start|>"],
        vision_end_token_id=ids["<|vision_end|>"],
        tie_word_embeddings=True,
    )


BUILDERS = {
    "smolvlm": _smolvlm,
    "qwen2_5_vl": lambda: _qwen(
        tf.Qwen2_5_VLProcessor,
        tf.Qwen2VLVideoProcessor,
        tf.Qwen2_5_VLConfig,
        {"bos_token_id": None, "eos_token_id": None},
        {"window_size": 32, "fullatt_block_indexes": [1], "tokens_per_second": 2},
    ),
    "qwen3_vl": lambda: _qwen(
        tf.Qwen3VLProcessor,
        tf.Qwen3VLVideoProcessor,
        tf.Qwen3VLConfig,
        {"head_dim": 16},
        {"deepstack_visual_indexes": [0, 1], "num_position_embeddings": 16},
    ),
}


def save_tiny(kind, folder, prepare=lambda model: model, **options):
    torch.manual_seed(0)
    processor, config = BUILDERS[kind]()
    model = prepare(tf.AutoModelForImageTextToText.from_config(config))
    # As Qwen's publishers set them. None of it may reach our decoding.
    model.generation_config = tf.GenerationConfig(
        do_sample=True,
        top_k=1,
        repetition_penalty=1.5,
        eos_token_id=processor.tokenizer.eos_token_id,
    )
    model.save_pretrained(folder, **options)
    processor.save_pretrained(folder)
    return folder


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
