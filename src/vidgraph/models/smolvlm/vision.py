"""SmolVLM2's vision tower: a SigLIP encoder, and its projection to the language model's width."""

import math
from collections.abc import Callable
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from vidgraph.models.smolvlm.config import Config, VisionConfig
from vidgraph.system.devices import has_bfloat16
from vidgraph.weights.linear import apply_each
from vidgraph.weights.mapped import Checkpoint

_TOWER = "model.vision_model"
Heads = Float[Tensor, "head patch dim"]


def _layer_norm(weights: Checkpoint, name: str, config: VisionConfig) -> Callable[[Tensor], Tensor]:
    width = config.hidden_size
    affine = {part: weights.tensor(f"{name}.{part}", width) for part in ("weight", "bias")}
    return partial(
        functional.layer_norm, normalized_shape=[width], eps=config.layer_norm_eps, **affine
    )


def _gelu(x: Tensor) -> Tensor:
    """Return GELU's tanh form, by (1 + tanh u) / 2 = sigmoid 2u. torch's tanh is much slower."""
    slope = math.sqrt(8 / math.pi)
    twice_u = torch.addcmul(torch.tensor(slope), x, x, value=0.044715 * slope).mul_(x)
    return twice_u.sigmoid_().mul_(x)


def _attend(query: Heads, key: Heads, value: Heads) -> Heads:
    # Attention is a fifth faster with each head in one piece.
    query, key, value = (one.contiguous()[None] for one in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value)[0]


def _attend_in_bfloat16(query: Heads, key: Heads, value: Heads) -> Heads:
    """Attend head by head. torch's fused kernel gains nothing from bfloat16 on AMD's CPUs."""
    query, key, value = (
        one.to(torch.bfloat16, memory_format=torch.contiguous_format) for one in (query, key, value)
    )
    heads = zip(query.mul_(query.shape[-1] ** -0.5), key, value, strict=True)
    attended = [(q @ k.T).softmax(dim=-1) @ v for q, k, v in heads]
    return torch.stack(attended, dim=1).float().transpose(0, 1)


class EncoderLayer:
    def __init__(self, weights: Checkpoint, config: VisionConfig, number: int) -> None:
        name, width = f"{_TOWER}.encoder.layers.{number}", config.hidden_size
        self.heads = config.num_attention_heads
        half = weights.int8 and has_bfloat16(torch.device("cpu"))
        self.attend = _attend_in_bfloat16 if half else _attend
        self.attention_norm = _layer_norm(weights, f"{name}.layer_norm1", config)
        *self.qkv, self.out = (
            weights.linear(f"{name}.self_attn.{part}_proj", width, width, bias=True)
            for part in ("q", "k", "v", "out")
        )
        self.mlp_norm = _layer_norm(weights, f"{name}.layer_norm2", config)
        self.up = weights.linear(f"{name}.mlp.fc1", width, config.intermediate_size, bias=True)
        self.down = weights.linear(f"{name}.mlp.fc2", config.intermediate_size, width, bias=True)

    def __call__(self, states: Float[Tensor, "patch dim"]) -> Float[Tensor, "patch dim"]:
        projected = apply_each(self.qkv, self.attention_norm(states))
        heads = (one.view(len(states), self.heads, -1).transpose(0, 1) for one in projected)
        states = self.out(self.attend(*heads).transpose(0, 1).reshape(states.shape)).add_(states)
        return self.down(_gelu(self.up(self.mlp_norm(states)))).add_(states)


class VisionTower:
    def __init__(self, weights: Checkpoint, config: Config) -> None:
        vision, self.shuffle = config.vision_config, config.scale_factor
        width, self.patch = vision.hidden_size, vision.patch_size
        self.side = vision.image_size // self.patch  # In patches.
        name = f"{_TOWER}.embeddings.patch_embedding"
        self.kernel = weights.tensor(f"{name}.weight", width, 3, self.patch, self.patch)
        self.bias = weights.tensor(f"{name}.bias", width)
        name = f"{_TOWER}.embeddings.position_embedding.weight"
        self.positions = weights.tensor(name, self.side**2, width)[_position_ids(self.side)]
        self.layers = [EncoderLayer(weights, vision, n) for n in range(vision.num_hidden_layers)]
        self.norm = _layer_norm(weights, f"{_TOWER}.post_layernorm", vision)
        self.project = weights.linear(
            "model.connector.modality_projection.proj",
            width * self.shuffle**2,
            config.text_config.hidden_size,
        )

    def __call__(self, pixels: Float[Tensor, "1 3 side side"]) -> Float[Tensor, "token dim"]:
        patches = functional.conv2d(pixels.contiguous(), self.kernel, self.bias, stride=self.patch)
        states = self.positions + patches[0].flatten(1).T
        for layer in self.layers:
            states = layer(states)
        # Pixel shuffle: each square of patches becomes one token.
        across = self.side // self.shuffle
        squares = self.norm(states).reshape(across, self.shuffle, across, -1).transpose(1, 2)
        return self.project(squares.reshape(across**2, -1))


def _position_ids(side: int) -> Tensor:
    """Bucket the patches' coordinates as transformers does, with the same rounding."""
    coordinates = torch.arange(side) * (1 / torch.tensor(side))
    buckets = torch.bucketize(coordinates, torch.arange(1 / side, 1.0, 1 / side), right=True)
    return (buckets[:, None] * side + buckets).flatten()
