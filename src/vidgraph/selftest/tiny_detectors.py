"""Tiny random open-vocabulary detectors, saved as transformers saves them."""

import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers as tf

SIDE = 32
LAYER: dict[str, Any] = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
LAYER |= {"num_attention_heads": 2}


def _owl(config_class: Any, processor_class: Any, pictures_class: Any) -> tuple[Any, Any]:
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    tokens = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]  # OWL takes the last for the end.
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = tf.CLIPTokenizer(vocabulary, [], pad_token="!", model_max_length=16)
    pictures = pictures_class(size={"height": SIDE, "width": SIDE})
    ends = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    return processor_class(pictures, tokenizer), config_class(
        text_config=LAYER | ends | {"vocab_size": len(tokens), "max_position_embeddings": 16},
        vision_config=LAYER | {"image_size": SIDE, "patch_size": 8},
        projection_dim=16,
        initializer_factor=0.2,
    )


def _dino() -> tuple[Any, Any]:
    # Grounding DINO knows BERT's ids of [CLS], [SEP] and the full stop.
    tokens = ["[PAD]", "[UNK]", "[MASK]", *string.ascii_lowercase]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase]
    tokens += [f"[unused{number}]" for number in range(len(tokens), 1030)]
    tokens[101], tokens[102], tokens[1012] = "[CLS]", "[SEP]", "."
    tokenizer = tf.BertTokenizer({token: number for number, token in enumerate(tokens)})
    pictures = tf.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 128})
    sizes: dict[str, Any] = {"layers": 2, "ffn_dim": 16, "attention_heads": 2}
    backbone: dict[str, Any] = {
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


BUILDERS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "owlvit": lambda: _owl(tf.OwlViTConfig, tf.OwlViTProcessor, tf.OwlViTImageProcessor),
    "owlv2": lambda: _owl(tf.Owlv2Config, tf.Owlv2Processor, tf.Owlv2ImageProcessor),
    "grounding-dino": _dino,
}


def save_detector(
    kind: str, folder: Path, prepare: Callable[[Any], Any] = lambda model: model
) -> Path:
    torch.manual_seed(0)
    processor, config = BUILDERS[kind]()
    prepare(tf.AutoModelForZeroShotObjectDetection.from_config(config)).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
