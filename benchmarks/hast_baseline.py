"""HAST's equations in plain batched torch, laid out as GVD's code lays out its model.

Graphs are dense, every padded row and step is run, and each caption has an encoding of its own.
What plain code would do for speed is done: a fused BiLSTM, and attention keys outside the loop.
It borrows a HAST's layers, and the tests check that it gives the same losses and gradients.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.models.hast.attention import AdditiveScore
from vidgraph.models.hast.decoder import lstm_update
from vidgraph.models.hast.encoder import standardised
from vidgraph.models.hast.model import HAST
from vidgraph.models.interface import PAD, START, Captions, Clips

_HIDDEN = -1e8


def dense_losses(model: HAST, clips: Clips, captions: Captions) -> dict[str, Tensor]:
    """For the full model, with boxes. Caption i describes clip i."""
    decoder, mask = model.decoder, clips.region_mask
    temporal, regional, framewise = decoder.temporal, decoder.regions, decoder.regions.frames
    rows, pooled, own_rows = _temporal(model, clips)
    nodes, classes = _enhanced(model, clips)
    graph = _graph(model, clips, nodes)
    for layer in model.convolutions:
        messages = layer.dropout((graph @ layer.weight(nodes)).relu())
        nodes = layer.norm((messages + nodes) / math.sqrt(2))
    nodes = nodes * mask.flatten(1)[..., None]
    frames = nodes.unflatten(1, mask.shape[1:]).sum(dim=2) / mask.sum(2, keepdim=True).clamp_min(1)
    row_keys, frame_keys = temporal.rows.key(rows), framewise.key(frames)
    region_keys = regional.regions.key(nodes)

    previous = functional.pad(captions.words[:, :-1], (1, 0), value=START)
    first = second = (torch.zeros_like(pooled), torch.zeros_like(pooled))
    outputs, alphas, betas = [], [], []
    for word in decoder.dropout(decoder.embedding(previous)).unbind(dim=1):
        gates = decoder.word_gates(word) + decoder.pooled_gates(pooled)
        gates = gates + decoder.attention_gates(torch.cat([second[0], first[0]], dim=1))
        first = lstm_update(gates, first[1])
        query = first[0]
        over_rows = _attention(temporal.rows, row_keys, query, own_rows).exp()
        alpha = _attention(framewise, frame_keys, query, mask.any(dim=2))
        beta = _attention(regional.regions, region_keys, query, mask)
        over_nodes = (alpha[..., None] + beta).exp().flatten(1)
        seen = over_rows[:, None] @ rows + regional.project(over_nodes[:, None] @ nodes)
        gates = decoder.language_gates(torch.cat([query, seen.squeeze(1), second[0]], dim=1))
        second = lstm_update(gates, second[1])
        outputs.append(second[0])
        alphas.append(alpha)
        betas.append(beta)

    logits = decoder.logits(torch.stack(outputs, dim=1)).flatten(0, 1)
    words, positive = captions.words.flatten(), captions.positive
    labels = captions.word_classes[:, None].expand(-1, classes.shape[1], -1)
    return {
        "words": functional.cross_entropy(logits, words, ignore_index=PAD, reduction="sum"),
        "region_attention": -(torch.stack(betas, dim=1) * positive).sum(),
        "frame_attention": -(torch.stack(alphas, dim=1) * positive.any(dim=3)).sum(),
        "classification": -(classes.gather(2, labels).mT * positive.flatten(2)).sum(),
    }


def _temporal(model: HAST, clips: Clips) -> tuple[Tensor, Tensor, Tensor]:
    rows, lstm = model.temporal.embed(clips.appearance, clips.motion), model.temporal.lstm
    counts = clips.row_counts.to(rows.device)[:, None]
    places = torch.arange(rows.shape[1], device=rows.device)
    own = places < counts
    pooled = (rows * own[..., None]).sum(dim=1) / counts
    # The backward direction must start at the segment's end, so the padding stays behind it.
    flip = torch.where(own, counts - 1 - places, places)[..., None]
    for forward, backward in zip(lstm.all_weights[::2], lstm.all_weights[1::2], strict=True):
        behind = _lstm(lstm, backward, rows.gather(1, flip.expand_as(rows)))
        ahead = _lstm(lstm, forward, rows)
        rows = torch.cat([ahead, behind.gather(1, flip.expand_as(behind))], dim=2)
    return rows, pooled, own


def _lstm(lstm: nn.LSTM, weights: list[nn.Parameter], rows: Tensor) -> Tensor:
    """One direction of one layer, in the kernel that nn.LSTM calls."""
    zeros = rows.new_zeros(1, len(rows), lstm.hidden_size)
    return torch.lstm(rows, (zeros, zeros), weights, True, 1, 0.0, True, False, True)[0]


def _enhanced(model: HAST, clips: Clips) -> tuple[Tensor, Tensor]:
    layers, (_, frames, regions) = model.enhancement, clips.region_mask.shape
    features, boxes = clips.regions.flatten(1, 2), clips.boxes.flatten(1, 2)
    times = torch.arange(frames).to(boxes).repeat_interleave(regions) / frames
    places = torch.cat([boxes, times[:, None].expand(len(boxes), -1, 1)], dim=2)
    classes = layers.classifier(features).log_softmax(dim=2)
    parts = [standardised(x) for x in (features, layers.position(places).relu(), classes.exp())]
    w_p = torch.cat([layers.from_features.weight, layers.from_rest.weight], dim=1)
    return functional.linear(torch.cat(parts, dim=2), w_p), classes


def _graph(model: HAST, clips: Clips, nodes: Tensor) -> Tensor:
    settings, (_, frames, regions) = model.recipe.graph, clips.region_mask.shape
    frame = torch.arange(frames, device=nodes.device).repeat_interleave(regions)
    counts = clips.region_mask.flatten(1)
    allowed = counts[:, None] & counts[:, :, None] & ((frame[:, None] - frame).abs() <= 1)

    heads = functional.normalize(nodes[:, :, None] * model.graph.similarity.weights, dim=3)
    cosines = heads.flatten(2) @ heads.flatten(2).mT / settings.heads
    implicit = cosines * (allowed & (cosines > settings.threshold))

    neighbours = clips.neighbours.flatten(1, 2)
    ends = (neighbours + (frame[:, None] - 1) * regions).clamp_min(0)
    initial = torch.zeros_like(implicit).scatter_add_(2, ends, (neighbours >= 0).to(nodes.dtype))
    share = settings.initial_weight
    fused = share * _normalised(initial * allowed) + (1 - share) * _normalised(implicit)
    return (fused + fused.mT) / 2


def _normalised(graph: Tensor) -> Tensor:
    degrees = graph.sum(dim=2)
    scales = degrees.clamp_min(1e-12).rsqrt() * (degrees > 0)
    return scales[:, :, None] * graph * scales[:, None]


def _attention(layers: AdditiveScore, keys: Tensor, query: Tensor, mask: Tensor) -> Tensor:
    """Logarithms, normalised over the mask's last dimension."""
    scores = layers.score((keys + layers.query(query)[:, None]).tanh_()).view(mask.shape)
    return scores.masked_fill(~mask, _HIDDEN).log_softmax(dim=-1)
