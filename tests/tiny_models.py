"""Tiny random pretrained models of every supported architecture. The self-test has two of them."""

import string

import torch
import transformers as tf

from vidgraph.selftest.tiny_detectors import LAYER, owl, owlvit, save_model
from vidgraph.selftest.tiny_vlm import TEXT, VISION, qwen, qwen3_vl, save_vlm, train_tokenizer

SMOL_TOKENS = ["<|im_start|>", "<end_of_utterance>", "<image>"]
SMOL_TOKENS += ["<fake_token_around_image>", "<global-img>"]


def _smolvlm():
    tokenizer, sizes = train_tokenizer(SMOL_TOKENS), {"longest_edge": 32}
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
        # As in the published models: beyond the vocabulary.
        pad_token_id=128_002,
        use_cache=False,
    )


def _qwen2_5_vl():
    classes = tf.Qwen2_5_VLProcessor, tf.Qwen2VLVideoProcessor, tf.Qwen2_5_VLConfig
    vision = {"window_size": 32, "fullatt_block_indexes": [1], "tokens_per_second": 2}
    return qwen(*classes, {"bos_token_id": None, "eos_token_id": None}, vision)


def _dino():
    # Grounding DINO knows BERT's ids of [CLS], [SEP] and the full stop.
    tokens = ["[PAD]", "[UNK]", "[MASK]", *string.ascii_lowercase]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase]
    tokens += [f"[unused{number}]" for number in range(len(tokens), 1030)]
    tokens[101], tokens[102], tokens[1012] = "[CLS]", "[SEP]", "."
    tokenizer = tf.BertTokenizer({token: number for number, token in enumerate(tokens)})
    pictures = tf.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 128})
    sizes = {"layers": 2, "ffn_dim": 16, "attention_heads": 2}
    backbone = {
        "embed_dim": 8,
        "depths": [1] * 3,
        "num_heads": [1] * 3,
        "window_size": 2,
        "out_indices": [2, 3],
    }
    return tf.GroundingDinoProcessor(pictures, tokenizer), tf.GroundingDinoConfig(
        **{f"{part}_{key}": size for part in ("encoder", "decoder") for key, size in sizes.items()},
        backbone_config=tf.SwinConfig(**backbone),
        text_config=tf.BertConfig(**LAYER, vocab_size=len(tokens)),
        d_model=64,
        num_queries=6,
        num_feature_levels=2,
        max_text_len=32,
    )


VLMS = {"smolvlm": _smolvlm, "qwen2_5_vl": _qwen2_5_vl, "qwen3_vl": qwen3_vl}
DETECTORS = {
    "owlvit": owlvit,
    "owlv2": lambda: owl(tf.Owlv2Config, tf.Owlv2Processor, tf.Owlv2ImageProcessor),
    "grounding-dino": _dino,
}


def save_tiny(kind, folder, prepare=lambda model: model, **options):
    return save_vlm(*(VLMS | OTHER_VLMS)[kind](), folder, prepare, **options)


def save_detector(kind, folder, prepare=lambda model: model):
    return save_model(*DETECTORS[kind](), folder, prepare)


def save_thinking(kind, folder):
    """A Qwen whose template opens a thought, and gives a finished answer an empty one."""
    processor, config = (VLMS | OTHER_VLMS)[kind]()
    processor.tokenizer.add_tokens(["<think>", "</think>"])
    config.text_config.vocab_size = len(processor.tokenizer)
    empty = "{{ '<think>\\n\\n</think>\\n\\n' if turn.role == 'assistant' else '' }}"
    template = processor.chat_template.replace("{% for part", empty + "{% for part")
    processor.chat_template = template.replace(
        "assistant\n{% endif", "assistant\n<think>\n{% endif"
    )
    return save_vlm(processor, config, folder, lambda model: model)


_LLAVA_TEMPLATE = (
    "{% for turn in messages %}<s>{{ turn.role }}: {% for part in turn.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant: {% endif %}"
)
_SIGLIP = VISION | {"image_size": 32, "patch_size": 8, "num_hidden_layers": 2}
_SIGLIP |= {"num_attention_heads": 2}
_SQUARE = {"size": {"height": 32, "width": 32}}


def save_siglip(folder):
    """Save a tiny SigLIP with its processor, and return both."""
    tokenizer = train_tokenizer(["<s>", "</s>"])
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2}
    config = tf.SiglipConfig(
        text_config=sizes | {"vocab_size": len(tokenizer), "max_position_embeddings": 24},
        vision_config=sizes | {"image_size": 32, "patch_size": 8},
    )
    processor = tf.SiglipProcessor(tf.SiglipImageProcessor(**_SQUARE), tokenizer)
    torch.manual_seed(0)
    (network := tf.SiglipModel(config).eval()).save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor


def _llava():
    tokenizer = train_tokenizer(["<s>", "</s>", "<image>"])
    pictures = tf.SiglipImageProcessor(**_SQUARE)
    processor = tf.LlavaProcessor(pictures, tokenizer, 8, "full", _LLAVA_TEMPLATE)
    return processor, tf.LlavaConfig(
        text_config=tf.LlamaConfig(**TEXT, vocab_size=len(tokenizer)),
        vision_config=tf.SiglipVisionConfig(**_SIGLIP),
        image_token_index=processor.image_token_id,
        vision_feature_select_strategy="full",
    )


def _qwen2_vl():
    classes = tf.Qwen2VLProcessor, tf.Qwen2VLVideoProcessor, tf.Qwen2VLConfig
    vision = {"embed_dim": 16, "hidden_size": TEXT["hidden_size"]}
    return qwen(*classes, {"bos_token_id": None, "eos_token_id": None}, vision)


def _blip():
    letters = [*string.ascii_lowercase, ".", *(f"##{one}" for one in string.ascii_lowercase)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    tokenizer = tf.BertTokenizer({token: number for number, token in enumerate(tokens)})
    text = TEXT | {"vocab_size": len(tokens), "bos_token_id": 2, "sep_token_id": 3}
    config = tf.BlipConfig(text_config=text, vision_config=_SIGLIP, initializer_range=0.2)
    return tf.BlipProcessor(tf.BlipImageProcessor(**_SQUARE), tokenizer), config


# Families that only caption: by a video, by a series of images, and by one image with no chat.
OTHER_VLMS = {"qwen2_vl": _qwen2_vl, "llava": _llava, "blip": _blip}
