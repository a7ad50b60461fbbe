"""HAST's Eq. 1 to 10 as printed: one caption at a time, dense matrices, loops over the nodes.

It borrows a model's weights and runs none of its code. Masked regions are left out, not masked.
"""

import math

import torch
from torch.nn.functional import cosine_similarity

from vidgraph.models.interface import START


def norm(x):
    return (x - x.mean(-1, keepdim=True)) / (x.var(-1, correction=0, keepdim=True) + 1e-5).sqrt()


def lstm_step(weights, x, h, c, suffix):
    w_ih, w_hh, b_ih, b_hh = (
        getattr(weights, name + suffix) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    i, f, g, o = (w_ih @ x + b_ih + w_hh @ h + b_hh).chunk(4)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def lstm_run(weights, inputs, suffix):
    h = c = inputs[0].new_zeros(weights.hidden_size)
    states = []
    for x in inputs:
        h, c = lstm_step(weights, x, h, c, suffix)
        states.append(h)
    return states


def decoder_lstm(w, b, x, h, c):
    """The decoder keeps its gates in another order than nn.LSTM."""
    i, f, o, g = (w @ torch.cat([x, h]) + b).chunk(4)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def global_encoder(weights, clips, clip):
    """Section 3.1: the BiLSTM's states, and v_pool."""
    project = weights.embed.project
    rows = []
    for row in range(clips.row_counts[clip]):
        v = torch.cat([norm(clips.appearance[clip, row]), norm(clips.motion[clip, row])])
        rows.append((project.weight @ v + project.bias).relu())
    v_pool = sum(rows) / len(rows)
    for layer in range(weights.lstm.num_layers):
        forward = lstm_run(weights.lstm, rows, f"_l{layer}")
        backward = lstm_run(weights.lstm, rows[::-1], f"_l{layer}_reverse")[::-1]
        rows = [torch.cat(both) for both in zip(forward, backward, strict=True)]
    return rows, v_pool


def nodes_of(clips, clip):
    """The (frame, region) of each node."""
    return [tuple(node) for node in clips.region_mask[clip].nonzero().tolist()]


def enhance(weights, clips, clip, nodes):
    """Eq. 1: R̂, and M_r."""
    w_p = torch.cat([weights.from_features.weight, weights.from_rest.weight], dim=1)
    enhanced, m_r = [], []
    for frame, region in nodes:
        r, box = clips.regions[clip, frame, region], clips.boxes[clip, frame, region]
        place = torch.cat([box, box.new_tensor([frame / clips.regions.shape[1]])])
        parts = [r, (weights.position.weight @ place + weights.position.bias).relu()]
        if weights.classifier is not None:
            m_r.append((weights.classifier.weight @ r + weights.classifier.bias).softmax(0))
            parts.append(m_r[-1])
        enhanced.append(w_p @ torch.cat([norm(part) for part in parts]))
    return torch.stack(enhanced), m_r


def normalise(a):
    d = torch.diag(torch.stack([s**-0.5 if s > 0 else s * 0 for s in a.sum(dim=1)]))
    return d @ a @ d


def initial_graph(clips, clip, nodes):
    regions = clips.regions.shape[2]
    a = torch.zeros(len(nodes), len(nodes), dtype=clips.regions.dtype)
    for i, (frame, region) in enumerate(nodes):
        for neighbour in clips.neighbours[clip, frame, region].tolist():
            other = (frame - 1 + neighbour // regions, neighbour % regions)
            if neighbour >= 0 and other in nodes:
                a[i, nodes.index(other)] = 1
    return a


def implicit_graph(heads, r_hat, nodes, epsilon):
    a = sum(cosine_similarity((w * r_hat)[:, None], (w * r_hat)[None], dim=2) for w in heads)
    a = a / len(heads)  # Eq. 2
    local = torch.tensor([[abs(f - g) <= 1 for g, _ in nodes] for f, _ in nodes])
    return a * local * (a > epsilon)  # Eq. 3


def refined_graph(model, clips, clip, nodes, r_hat):
    settings = model.recipe.graph
    weight = 0 if settings.initial is None else settings.initial_weight if settings.refine else 1
    a = weight * normalise(initial_graph(clips, clip, nodes))
    if settings.refine:
        implicit = implicit_graph(model.graph.similarity.weights, r_hat, nodes, settings.threshold)
        a = a + (1 - weight) * normalise(implicit)  # Eq. 4
    return (a + a.T) / 2


def aggregate(model, a, x):
    for layer in model.convolutions:
        x = ((a @ x @ layer.weight.weight.T).relu() + x) / math.sqrt(2)  # Eq. 5
        x = norm(x) * layer.norm.weight + layer.norm.bias
    return x


def attention(weights, items, h):
    w, w1, w2 = weights.score.weight[0], weights.key.weight, weights.query.weight
    m = torch.stack([w @ torch.tanh(w1 @ item + w2 @ h) for item in items])  # Eq. 6
    return m.exp() / m.exp().sum()  # Eq. 7


def attend_to_regions(model, r, nodes, h):
    """h_attention, α by frame (empty without the hierarchy), and β by node."""
    weights = model.decoder.regions
    if not model.recipe.model.hierarchy:
        beta = attention(weights.regions, r, h)
        return weights.project.weight @ (beta @ r), {}, dict(zip(nodes, beta, strict=True))
    frames = sorted({frame for frame, _ in nodes})
    members = [[i for i, node in enumerate(nodes) if node[0] == frame] for frame in frames]
    alpha = attention(weights.frames, [r[m].mean(dim=0) for m in members], h)
    total, beta = 0, {}
    for alpha_i, member in zip(alpha, members, strict=True):
        for j, beta_ij in zip(member, attention(weights.regions, r[member], h), strict=True):
            total = total + alpha_i * beta_ij * r[j]  # Eq. 8
            beta[nodes[j]] = beta_ij
    return weights.project.weight @ total, dict(zip(frames, alpha, strict=True)), beta


def read(model, clips, clip, words):
    """For each word: the chances of all words, α, β, and M_r by node."""
    rows, v_pool = global_encoder(model.temporal, clips, clip)
    nodes, m_r = nodes_of(clips, clip), []
    if nodes:
        r_hat, m_r = enhance(model.enhancement, clips, clip, nodes)
        r = aggregate(model, refined_graph(model, clips, clip, nodes, r_hat), r_hat)
    decoder = model.decoder
    parts = (decoder.word_gates, decoder.pooled_gates, decoder.attention_gates)
    attention_lstm = torch.cat([part.weight for part in parts], dim=1), decoder.pooled_gates.bias
    language_lstm = decoder.language_gates.weight, decoder.language_gates.bias
    h1 = c1 = h = c = torch.zeros_like(v_pool)
    for previous in [START, *words[:-1]]:
        x = torch.cat([decoder.embedding.weight[previous], v_pool, h])
        h1, c1 = decoder_lstm(*attention_lstm, x, h1, c1)
        h_frame = attention(decoder.temporal.rows, rows, h1) @ torch.stack(rows)
        h_attention, alpha, beta = attend_to_regions(model, r, nodes, h1) if nodes else (0, {}, {})
        h, c = decoder_lstm(*language_lstm, torch.cat([h1, h_frame + h_attention]), h, c)
        chances = (decoder.output.weight @ h + decoder.output.bias).softmax(0)
        yield chances, alpha, beta, dict(zip(nodes, m_r, strict=False))


def losses(model, clips, captions):
    """The four terms of Eq. 10, summed over the captions."""
    terms = {
        name: [] for name in ("words", "region_attention", "frame_attention", "classification")
    }
    for caption, clip in enumerate(captions.clip.tolist()):
        words = captions.words[caption, : captions.lengths[caption]].tolist()
        for t, (chances, alpha, beta, m_r) in enumerate(read(model, clips, clip, words)):
            terms["words"].append(-chances[words[t]].log())
            if captions.positive is None:
                continue
            positive = captions.positive[caption, t]
            for node in beta:
                if positive[node]:
                    in_frame = sum(share for other, share in beta.items() if other[0] == node[0])
                    terms["region_attention"].append(-(beta[node] / in_frame).log())  # Eq. 9
                    label = captions.word_classes[caption, t]
                    terms["classification"].append(-m_r[node][label].log())
            for frame in alpha:
                if positive[frame].any():
                    terms["frame_attention"].append(-alpha[frame].log())  # Eq. 9
    return {name: sum(values) for name, values in terms.items() if values}


def total(terms):
    """Eq. 10, with the paper's weights."""
    weights = {"words": 1, "region_attention": 0.04, "frame_attention": 0.08, "classification": 0.5}
    return sum(weights[name] * value for name, value in terms.items())
