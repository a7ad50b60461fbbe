"""SmolVLM2's language model, a Llama decoder.

Each sequence has a key-value cache of its own. So a batch needs no padding and no mask, and a
sequence that has ended costs nothing more.
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from vidgraph.models.smolvlm.config import TextConfig
from vidgraph.weights.linear import apply_each
from vidgraph.weights.mapped import Checkpoint

_DECODER = "model.text_model"
SPARE_TOKENS = 32  # A cache grows by this many at a time. Few captions are longer.
Rotation = tuple[Float[Tensor, "token 1 dim"], Float[Tensor, "token 1 dim"]]  # Cosines and sines.


class LayerCache:
    """One sequence's keys and values in one layer, written in place."""

    def __init__(self) -> None:
        self.length, self._held = 0, torch.empty(0)

    def extend(self, new: Float[Tensor, "2 head new dim"]) -> Float[Tensor, "2 head token dim"]:
        """Append keys and values, and return all so far."""
        start, self.length = self.length, self.length + new.shape[2]
        if not start:
            self._held = functional.pad(new, (0, 0, 0, SPARE_TOKENS))
        else:
            if self.length > self._held.shape[2]:
                self._held = functional.pad(self._held, (0, 0, 0, SPARE_TOKENS))
            self._held[:, :, start : self.length] = new
        return self._held[:, :, : self.length]


class RMSNorm:
    def __init__(self, weights: Checkpoint, name: str, config: TextConfig) -> None:
        self.weight = weights.tensor(f"{name}.weight", config.hidden_size)
        self.eps = config.rms_norm_eps

    def __call__(self, states: Float[Tensor, "token dim"]) -> Float[Tensor, "token dim"]:
        scale = states.square().mean(dim=-1, keepdim=True).add_(self.eps).rsqrt_()
        return (states * scale).mul_(self.weight)


class DecoderLayer:
    def __init__(self, weights: Checkpoint, config: TextConfig, number: int) -> None:
        name, width = f"{_DECODER}.layers.{number}", config.hidden_size
        self.head_dim, heads = _head_dim(config), config.num_attention_heads
        queries, keys = (n * self.head_dim for n in (heads, config.num_key_value_heads or heads))
        self.attention_norm = RMSNorm(weights, f"{name}.input_layernorm", config)
        self.qkv = [
            weights.linear(f"{name}.self_attn.{part}_proj", width, outputs)
            for part, outputs in {"q": queries, "k": keys, "v": keys}.items()
        ]
        self.out = weights.linear(f"{name}.self_attn.o_proj", queries, width)
        self.mlp_norm = RMSNorm(weights, f"{name}.post_attention_layernorm", config)
        self.gate = weights.linear(f"{name}.mlp.gate_proj", width, config.intermediate_size)
        self.up = weights.linear(f"{name}.mlp.up_proj", width, config.intermediate_size)
        self.down = weights.linear(f"{name}.mlp.down_proj", config.intermediate_size, width)

    def attend(
        self, states: Float[Tensor, "token dim"], rotation: Rotation, caches: list[LayerCache]
    ) -> Float[Tensor, "token dim"]:
        """`states` are one whole prompt, or the next token of each sequence."""
        projected = apply_each(self.qkv, self.attention_norm(states))
        query, key, value = (one.view(len(states), -1, self.head_dim) for one in projected)
        query, key = _rotated(query, *rotation), _rotated(key, *rotation)
        each = len(states) // len(caches)
        queries = query.transpose(0, 1)[None].split(each, dim=2)  # [1, head, token, dim]
        entries = torch.stack([key, value]).transpose(1, 2).split(each, dim=2)
        held = [cache.extend(entry) for entry, cache in zip(entries, caches, strict=True)]
        attended = [
            functional.scaled_dot_product_attention(
                own, both[:1], both[1:], is_causal=each > 1, enable_gqa=True
            )
            for own, both in zip(queries, held, strict=True)
        ]
        return self.out(torch.cat(attended, dim=2)[0].transpose(0, 1).flatten(1)).add_(states)

    def feed_forward(self, states: Float[Tensor, "token dim"]) -> Float[Tensor, "token dim"]:
        gate, up = apply_each((self.gate, self.up), self.mlp_norm(states))
        return self.down(functional.silu(gate, inplace=True).mul_(up)).add_(states)


class LanguageModel:
    def __init__(self, weights: Checkpoint, config: TextConfig) -> None:
        width, words = config.hidden_size, config.vocab_size
        self.embeddings = weights.mapped(f"{_DECODER}.embed_tokens.weight", words, width)
        self.layers = [DecoderLayer(weights, config, n) for n in range(config.num_hidden_layers)]
        self.norm = RMSNorm(weights, f"{_DECODER}.norm", config)
        self.head = weights.linear("lm_head", width, words)
        head_dim = _head_dim(config)
        self.frequencies = 1 / config.rope_theta ** (torch.arange(0, head_dim, 2) / head_dim)

    def embed(self, ids: Int[Tensor, " token"]) -> Float[Tensor, "token dim"]:
        return self.embeddings[ids].float()

    def new_cache(self) -> list[LayerCache]:
        return [LayerCache() for _ in self.layers]

    def read(
        self, states: Float[Tensor, "token dim"], caches: list[list[LayerCache]]
    ) -> Float[Tensor, "sequence vocabulary"]:
        """Add a whole prompt, or one token of each sequence, and return the next token's logits."""
        starts = torch.tensor([cache[0].length for cache in caches])
        positions = starts + torch.arange(len(states) // len(caches))
        angles = (positions[:, None, None] * self.frequencies).repeat(1, 1, 2)
        rotation = angles.cos(), angles.sin()
        for layer, *own in zip(self.layers, *caches, strict=True):
            states = layer.attend(states, rotation, own)
            if layer is self.layers[-1]:  # Nothing reads the earlier tokens' last states.
                states = states[-len(caches) :]
            states = layer.feed_forward(states)
        return self.head(self.norm(states))


def _head_dim(config: TextConfig) -> int:
    return config.head_dim or config.hidden_size // config.num_attention_heads


def _rotated(heads: Float[Tensor, "token head dim"], cos: Tensor, sin: Tensor) -> Tensor:
    """Apply the rotary position embedding."""
    first, second = heads.chunk(2, dim=-1)
    return torch.cat([-second, first], dim=-1).mul_(sin).add_(heads * cos)
