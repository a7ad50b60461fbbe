"""D-LSG as the paper prints it: one caption at a time, dense, with a loop for every sum.

It reads the weights of our modules and calls none of their code. Channel 0 is objects.
"""

import math

import torch
from torch.nn import functional

from vidgraph.models.interface import START


def linear(layer, x):
    return layer.weight @ x + (0 if layer.bias is None else layer.bias)


def channel_linear(layer, c, x):
    return layer.weight[c].T @ x + (0 if layer.bias is None else layer.bias[c, 0])


def norm(x, weight, bias):
    return (x - x.mean()) / (x.var(correction=0) + 1e-5).sqrt() * weight + bias


def channel_norm(layer, c, x):
    return norm(x, layer.weight[c, 0, 0], layer.bias[c, 0, 0])


def softmax_of_products(query, keys, scaled=True):
    divisor = math.sqrt(len(query)) if scaled else 1
    exponentials = [(query @ key / divisor).exp() for key in keys]
    return [value / sum(exponentials) for value in exponentials]


def weighted_sum(weights, values):
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def lstm_cell(let_in, keep, let_out, candidate, cell):
    cell = keep.sigmoid() * cell + let_in.sigmoid() * candidate.tanh()
    return let_out.sigmoid() * cell.tanh(), cell


def read_rows(lstm, suffix, rows):
    w_x, w_h, b_x, b_h = (
        getattr(lstm, f"{name}_l0{suffix}")
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    hidden = cell = w_h.new_zeros(lstm.hidden_size)
    outputs = []
    for row in rows:
        let_in, keep, candidate, let_out = (w_x @ row + b_x + w_h @ hidden + b_h).chunk(4)
        hidden, cell = lstm_cell(let_in, keep, let_out, candidate, cell)
        outputs.append(hidden)
    return outputs


def standardised(layer, rows):
    return [(row - layer.mean) / layer.scale for row in rows]


def frame_nodes(layer, appearance, motion):
    joint = [linear(layer.joint, torch.cat(pair)) for pair in zip(appearance, motion, strict=True)]
    forwards = read_rows(layer.lstm, "", joint)
    backwards = read_rows(layer.lstm, "_reverse", joint[::-1])[::-1]
    read = [
        norm(torch.cat(pair), layer.lstm_norm.weight, layer.lstm_norm.bias)
        for pair in zip(forwards, backwards, strict=True)
    ]
    return [
        [channel_norm(layer.norm, 0, linear(layer.appearance, row)) for row in appearance],
        [channel_norm(layer.norm, 1, linear(layer.motion, row)) for row in read],
    ]


def conditional_graph(layer, c, frames, regions):
    """Eq. 1 to 3."""
    keys = [linear(layer.phi, region).tanh() for region in regions]
    values = [channel_linear(layer.project, c, region) for region in regions]
    enhanced = []
    for frame in frames:
        kernel = softmax_of_products(channel_linear(layer.psi, c, frame).tanh(), keys)
        enhanced.append(channel_norm(layer.norm, c, frame + weighted_sum(kernel, values)))
    return enhanced


def latent_aggregation(layer, c, frames, scaled):
    """Eq. 4, and its weights."""
    keys = [channel_linear(layer.phi, c, frame).tanh() for frame in frames]
    values = [channel_linear(layer.project, c, frame) for frame in frames]
    kernels = [
        softmax_of_products(channel_linear(layer.psi, c, theta).tanh(), keys, scaled)
        for theta in layer.theta[c, 0]
    ]
    words = [channel_norm(layer.norm, c, weighted_sum(kernel, values)) for kernel in kernels]
    return words, torch.stack([torch.stack(kernel) for kernel in kernels])


def visual_words(model, clips, clip):
    """P^o and P^m of one clip, and the weights of Eq. 4."""
    encoder, rows = model.encoder, clips.row_counts[clip]
    appearance, motion = clips.appearance[clip, :rows], clips.motion[clip, :rows]
    if model.recipe.model.standardise_features:
        appearance = standardised(encoder.frames.standard_appearance, appearance)
        motion = standardised(encoder.frames.standard_motion, motion)
    nodes = frame_nodes(encoder.frames, appearance, motion)
    if model.recipe.model.conditional_graph:
        regions = clips.regions[clip][clips.region_mask[clip]]
        if model.recipe.model.normalise_regions:
            regions = [(r - r.mean()) / r.std(correction=0) for r in regions]
        if model.recipe.model.standardise_features:
            regions = standardised(encoder.graph.standard, regions)
        nodes = [conditional_graph(encoder.graph, c, nodes[c], regions) for c in (0, 1)]
    if not model.recipe.model.latent_aggregation:
        return nodes, None
    layer, scaled = encoder.aggregation, model.recipe.model.scale_aggregation
    return zip(*(latent_aggregation(layer, c, nodes[c], scaled) for c in (0, 1)), strict=True)


def decode(decoder, visual, read):
    """Each step's word distribution, and the attention summed over steps.

    None in `read` stands for the model's own likeliest word.
    """
    first, second = decoder.attention_lstm, decoder.language_lstm
    overview = torch.cat([sum(words) / len(words) for words in visual])
    h_first = c_first = h_second = c_second = overview.new_zeros(first.recurrent.shape[1])
    distributions, attended = [], [0, 0]
    for word in read:
        embedded = decoder.embedding.weight[distributions[-1].argmax() if word is None else word]
        gates = linear(first.input, embedded) + linear(decoder.overview, overview)
        h_first, c_first = lstm_cell(*(gates + first.recurrent @ h_first).chunk(4), c_first)
        focus = norm(h_first, first.norm.weight, first.norm.bias)
        contexts = []
        for c, query in enumerate(linear(decoder.query, focus).chunk(2)):
            keys = [channel_linear(decoder.key, c, p) for p in visual[c]]
            attention = softmax_of_products(query, keys)
            attended[c] = attended[c] + torch.stack(attention)
            contexts.append(weighted_sum(attention, visual[c]))
        gates = linear(second.input, torch.cat([*contexts, focus])) + second.recurrent @ h_second
        h_second, c_second = lstm_cell(*gates.chunk(4), c_second)
        said = norm(h_second, second.norm.weight, second.norm.bias)
        distributions.append(linear(decoder.output, said).softmax(dim=0))
    return torch.stack(distributions), attended


def generate(model, clips, captions, own_steps=()):
    """Line 12 of Algorithm 1. For each caption: its K' visual words, C^g and C^r."""
    samples = []
    for clip, words, length in zip(captions.clip, captions.words, captions.lengths, strict=True):
        visual, _ = visual_words(model, clips, clip)
        read = [START, *words[: length - 1]]
        read = [None if step in own_steps else word for step, word in enumerate(read)]
        generated, attended = decode(model.decoder, visual, read)
        most = [a.argsort(descending=True)[: model.recipe.critic.selected_words] for a in attended]
        selected = [[visual[c][k].detach() for k in most[c]] for c in (0, 1)]
        real = functional.one_hot(words[:length], generated.shape[1]).to(generated.dtype)
        samples.append((selected, generated, real))
    return samples


def caption_loss(samples):
    """L_C, summed over words."""
    return -sum((real * generated.log()).sum() for _, generated, real in samples)


def convolve(layer, rows):
    padded = [torch.zeros_like(rows[0]), *rows, torch.zeros_like(rows[0])]
    return [linear(layer, torch.cat(padded[t : t + 3])) for t in range(len(rows))]


def discriminate(critic, selected, caption):
    """D(C | P): Eq. 5 to 9."""
    sentence = [row @ critic.embedding for row in caption]
    for block in critic.blocks:
        change = sentence
        for layer in block.convolutions:
            change = convolve(layer, [row.relu() for row in change])
        sentence = [row + 0.3 * more for row, more in zip(sentence, change, strict=True)]
    keys = [linear(critic.phi, row).tanh() for row in sentence]
    d = []
    for c in (0, 1):
        values = [channel_linear(critic.project, c, row) for row in sentence]
        pairs = []
        for p in selected[c]:
            kernel = softmax_of_products(channel_linear(critic.psi, c, p).tanh(), keys)
            rebuilt = channel_norm(critic.norm, c, weighted_sum(kernel, values))
            left, right = channel_linear(critic.u, c, rebuilt), channel_linear(critic.v, c, p)
            pairs.append(channel_linear(critic.scalar, c, left.tanh() * right.tanh()).sigmoid()[0])
        d.append(sum(pairs) / len(pairs))
    objects, motion = ((a @ (sum(sentence) / len(sentence))).exp() for a in critic.balance.weight)
    beta = objects / (objects + motion)
    return beta * d[0] + (1 - beta) * d[1]


def critic_terms(critic, samples, blend):
    """The two terms of Eq. 10, summed over captions."""
    gap = penalty = 0
    for (selected, generated, real), share in zip(samples, blend, strict=True):
        generated = generated.detach()
        gap = gap + discriminate(critic, selected, generated) - discriminate(critic, selected, real)
        between = (share * real + (1 - share) * generated).requires_grad_()
        score = discriminate(critic, selected, between)
        (slope,) = torch.autograd.grad(score, between, create_graph=True)
        penalty = penalty + (slope.norm() - 1) ** 2
    return gap, penalty


def adversarial_loss(critic, samples):
    """The first line of Eq. 11, summed over captions."""
    return -sum(discriminate(critic, selected, generated) for selected, generated, _ in samples)
