"""A vision-language model for llama.cpp, whose weights are set so that it names a colour.

The first three dimensions carry a frame's colour, which uniform attention spreads to every token.
The next four say which word comes next.
"""

import numpy as np
from gguf import GGUFWriter, TokenType

WIDTH, SIDE, PATCH = 32, 32, 4
COLOURS = ["▁red", "▁green", "▁blue"]
WORDS = [["A"], COLOURS, ["▁ball."], ["</s>"]]
_SQUARE, _ONES = np.zeros((WIDTH, WIDTH)), np.ones(WIDTH)
_COLOUR = np.diag(np.arange(WIDTH) < 3).astype(float)


def save_language_model(path):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256))]
    types = [TokenType.UNKNOWN, *[TokenType.CONTROL] * 2, *[TokenType.BYTE] * 256]
    tokens += ["<fake_token_around_image>", "<global-img>", "<row_1_col_1>", "\n\n"]
    types += [TokenType.CONTROL] * 4
    tokens += [word for choices in WORDS[:-1] for word in choices]
    embedding, output = np.zeros((2, len(tokens), WIDTH))
    embedding[:, 3] = 1
    for place, choices in enumerate(WORDS):
        for token in map(tokens.index, choices):
            output[token, 3 + place], embedding[token] = 10, np.eye(WIDTH)[4 + place]
    output[[*map(tokens.index, COLOURS)], :3] = np.eye(3)

    file = GGUFWriter(path, "llama")
    file.add_context_length(4096)
    file.add_embedding_length(WIDTH)
    file.add_feed_forward_length(WIDTH)
    file.add_block_count(1)
    file.add_head_count(1)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("llama")
    file.add_token_list(tokens)
    file.add_token_scores([0.0] * len(tokens))
    file.add_token_types(types + [TokenType.NORMAL] * (len(tokens) - len(types)))
    file.add_chat_template("{% for message in messages %}{{ message.content }}{% endfor %}:")
    block = dict.fromkeys(["attn_q", "attn_k", "ffn_gate", "ffn_up", "ffn_down"], _SQUARE)
    block |= {"attn_v": _COLOUR, "attn_output": _COLOUR / 10, "attn_norm": _ONES, "ffn_norm": _ONES}
    weights = {"token_embd": embedding, "output": output, "output_norm": _ONES}
    _write(file, weights | {f"blk.0.{name}": weight for name, weight in block.items()})


def save_projector(path):
    file = GGUFWriter(path, "clip")
    file.add_clip_has_vision_encoder(True)
    file.add_clip_projector_type("idefics3")
    file.add_vision_image_size(SIDE)
    file.add_vision_preproc_image_size(SIDE)
    file.add_vision_patch_size(PATCH)
    file.add_vision_projector_scale_factor(2)
    file.add_vision_embedding_length(WIDTH)
    file.add_vision_feed_forward_length(WIDTH)
    file.add_vision_projection_dim(WIDTH)
    file.add_vision_block_count(1)
    file.add_vision_head_count(1)
    file.add_vision_attention_layernorm_eps(1e-5)
    file.add_vision_image_mean([0.5] * 3)
    file.add_vision_image_std([0.5] * 3)
    linear = ["attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"]
    weights = {f"v.blk.0.{name}": _SQUARE for name in linear}
    weights |= dict.fromkeys(["v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln"], _ONES)
    weights["v.patch_embd"] = _COLOUR[:, :3, None, None] * np.ones((PATCH, PATCH))
    weights["v.position_embd"] = np.zeros(((SIDE // PATCH) ** 2, WIDTH))
    _write(file, weights | {"mm.model.fc": np.tile(_COLOUR, 4)})


def _write(file, weights):
    for name, weight in weights.items():
        file.add_tensor(f"{name}.weight", weight.astype(np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
