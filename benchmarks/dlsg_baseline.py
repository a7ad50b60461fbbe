"""The tests' literal D-LSG in plain batched torch, trained and decoded as its authors do.

Every caption has its own encoding and runs all steps, W_a projects every region, and the validator
reads one-hot captions. It starts from a copy of our weights, so the two can be compared.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.models.dlsg.critic import KERNEL, RESIDUAL_SCALE, Critic
from vidgraph.models.dlsg.decoder import PackedLSTM
from vidgraph.models.dlsg.encoder import REGION_EPSILON
from vidgraph.models.dlsg.layers import affinity
from vidgraph.models.dlsg.model import DLSG
from vidgraph.models.interface import END, PAD, START, UNKNOWN, Clips

State = tuple[Tensor, Tensor, Tensor, Tensor]


def lstm_cell(ours: PackedLSTM, *more_inputs: Tensor) -> nn.LSTMCell:
    def reordered(weight: Tensor) -> nn.Parameter:
        let_in, keep, let_out, candidate = weight.detach().chunk(4)
        return nn.Parameter(torch.cat([let_in, keep, candidate, let_out]))

    inputs = torch.cat([ours.input.weight, *more_inputs], dim=1)
    cell = nn.LSTMCell(inputs.shape[1], ours.recurrent.shape[1])
    cell.weight_ih, cell.weight_hh = reordered(inputs), reordered(ours.recurrent)
    cell.bias_ih = reordered(ours.input.bias)
    cell.bias_hh = nn.Parameter(torch.zeros_like(cell.bias_ih), requires_grad=False)
    return cell


class PlainLSG(nn.Module):
    """For clips without padded rows."""

    def __init__(self, model: DLSG) -> None:
        super().__init__()
        model = copy.deepcopy(model)
        decoder = model.decoder
        self.recipe, self.encoder = model.recipe, model.encoder
        self.attention_lstm = lstm_cell(decoder.attention_lstm, decoder.overview.weight)
        self.language_lstm = lstm_cell(decoder.language_lstm)
        self.attention_norm = decoder.attention_lstm.norm
        self.language_norm = decoder.language_lstm.norm
        self.embedding, self.query, self.key = decoder.embedding, decoder.query, decoder.key
        self.output, self.dropout = decoder.output, decoder.dropout

    def encode(self, clips: Clips) -> tuple[Tensor, Tensor]:
        """The visual words and their attention keys, as [2, clip, word, dim]."""
        graph, latent = self.encoder.graph, self.encoder.aggregation
        frames, regions = self.encoder.frames(clips), clips.regions.flatten(1, 2)
        if graph.normalise:
            regions = functional.layer_norm(regions, regions.shape[-1:], eps=REGION_EPSILON)
        regions = graph.standard(regions)
        keys, absent = graph.phi(regions).tanh(), ~clips.region_mask.flatten(1)[:, None]
        messages = [
            affinity(queries, keys, absent) @ (regions @ weight)
            for queries, weight in zip(graph.psi(frames).tanh(), graph.project.weight, strict=True)
        ]
        frames = graph.norm(frames + torch.stack(messages))
        queries, keys = latent.psi(latent.theta).tanh(), latent.phi(frames).tanh()
        weights = affinity(queries, keys, None, latent.scaled)
        words = latent.norm(weights @ latent.project(frames))
        return words, self.key(words)

    def start(self, rows: int) -> State:
        return (self.output.weight.new_zeros(rows, self.output.in_features),) * 4

    def step(
        self, word: Tensor, state: State, words: Tensor, keys: Tensor
    ) -> tuple[Tensor, State, Tensor]:
        read = torch.cat([self.embedding(word), *words.mean(dim=2)], dim=1)
        first = self.attention_lstm(self.dropout(read), state[:2])
        focus = self.attention_norm(first[0])
        queries = torch.stack(self.query(focus).chunk(2, dim=1))
        attention = affinity(queries[:, :, None], keys, None)
        read = torch.cat([*(attention @ words).squeeze(2), focus], dim=1)
        second = self.language_lstm(self.dropout(read), state[2:])
        logits = self.output(self.dropout(self.language_norm(second[0])))
        return logits, (*first, *second), attention.squeeze(2)

    def forward(self, clips: Clips, truth: Tensor, teacher: float) -> tuple[Tensor, Tensor]:
        """Logits [caption, step, word], and the K' visual words."""
        words, keys = self.encode(clips)
        state, word = self.start(len(truth)), torch.full_like(truth[:, 0], START)
        steps, attended = [], 0
        for true_word in truth.T:
            logits, state, attention = self.step(word, state, words, keys)
            steps.append(logits)
            attended = attended + attention.detach() * (true_word != PAD)[:, None]
            word = true_word if teacher == 1 or torch.rand(()) < teacher else logits.argmax(dim=1)
        chosen = attended.topk(self.recipe.critic.selected_words).indices
        return torch.stack(steps, dim=1), words.detach().take_along_dim(chosen[..., None], dim=2)

    def search(self, clips: Clips, width: int, lengths: Tensor) -> list[list[int]]:
        """Every clip keeps all its beams until the last clip of the batch ends."""
        count, (words, keys) = len(lengths), self.encode(clips)
        state, word = self.start(count), torch.full_like(lengths, START)
        scores, said = words.new_zeros(count, 1), lengths.new_zeros(count, 0)
        firsts = torch.arange(count, device=lengths.device)[:, None]
        for position in range(self.recipe.text.max_words):
            beams = scores.shape[1]
            logits, state, _ = self.step(word, state, words, keys)
            logits = force_length(logits, position, lengths.repeat_interleave(beams))
            chances = logits.log_softmax(dim=1)
            chances[:, [PAD, START, UNKNOWN]] = -torch.inf
            chances[word == END] = -torch.inf
            chances[word == END, END] = 0
            scores, chosen = (scores.view(-1, 1) + chances).view(count, -1).topk(width)
            parents = (firsts * beams + chosen // logits.shape[1]).flatten()
            word = chosen.flatten() % logits.shape[1]
            state = tuple(value[parents] for value in state)
            said = torch.cat([said[parents], word[:, None]], dim=1)
            if position == 0:
                words, keys = words[:, parents], keys[:, parents]
            if (word == END).all():
                break
        return [[word for word in row if word != END] for row in said[::width].tolist()]


def force_length(logits: Tensor, position: int, lengths: Tensor) -> Tensor:
    """An untrained model never ends a sentence, so END is made certain or impossible."""
    logits[:, END] = torch.where(position < lengths, -1e4, 1e4)
    return logits


class PlainCritic(nn.Module):
    def __init__(self, critic: Critic) -> None:
        super().__init__()
        self.layers = copy.deepcopy(critic)

    def forward(self, caption: Tensor, present: Tensor, selected: Tensor) -> Tensor:
        """D(C | P) for [caption, step, word] distributions."""
        layers = self.layers
        sentence = caption @ layers.embedding
        for block in layers.blocks:
            change = sentence.mT
            for layer in block.convolutions:
                kernel = layer.weight.unflatten(1, (KERNEL, -1)).mT
                change = change.relu() * present[:, None]
                change = functional.conv1d(change, kernel, layer.bias, padding=KERNEL // 2)
            sentence = sentence + RESIDUAL_SCALE * change.mT
        queries, keys = layers.psi(selected).tanh(), layers.phi(sentence).tanh()
        weights = affinity(queries, keys, ~present[:, None])
        rebuilt = layers.norm(layers.project(weights @ sentence))
        pairs = layers.scalar(layers.u(rebuilt).tanh() * layers.v(selected).tanh()).sigmoid()
        mean = (sentence * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)
        return (layers.balance(mean).softmax(dim=1) * pairs.mean(dim=(2, 3)).T).sum(dim=1)


class PlainTrainer:
    """Algorithm 1, or plain likelihood without a critic."""

    def __init__(self, model: DLSG, critic: Critic | None, half: torch.dtype | None) -> None:
        self.model, self.half, self.settings = PlainLSG(model), half, model.recipe.critic
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.adam = torch.optim.Adam(self.weights, model.recipe.train.learning_rate, fused=True)
        self.critic = None if critic is None else PlainCritic(critic)
        if self.critic is not None:
            rate = self.settings.first_rate
            self.critic_adam = torch.optim.Adam(self.critic.parameters(), rate, fused=True)

    def step(self, clips: Clips, truth: Tensor, teacher: float) -> Tensor:
        """One update. `clips` has a row for each caption. Returns the mean loss on the words."""
        with torch.autocast(truth.device.type, self.half, enabled=self.half is not None):
            logits, selected = self.model(clips, truth, teacher)
            words = functional.cross_entropy(
                logits.flatten(0, 1), truth.flatten(), ignore_index=PAD
            )
        loss = words
        if self.critic is not None:
            generated = logits.softmax(dim=-1, dtype=selected.dtype)
            self._train_critic(generated.detach(), truth, selected)
            loss = (
                loss - self.settings.weight * self.critic(generated, truth != PAD, selected).mean()
            )
        loss.backward(inputs=self.weights)
        self.adam.step()
        self.adam.zero_grad()
        return words.detach()

    def _train_critic(self, generated: Tensor, truth: Tensor, selected: Tensor) -> None:
        real = torch.zeros_like(generated).scatter_(2, truth[..., None], 1)
        given = (truth != PAD, selected)
        for _ in range(self.settings.steps):
            blend = torch.rand(len(truth), device=truth.device).to(real.dtype)
            between = generated.lerp(real, blend[:, None, None]).requires_grad_()
            score = self.critic(between, *given).sum()
            (slope,) = torch.autograd.grad(score, between, create_graph=True)
            penalty = (slope.flatten(1).norm(dim=1) - 1).square()
            gap = self.critic(generated, *given) - self.critic(real, *given)
            (gap + self.settings.penalty * penalty).mean().backward(
                inputs=list(self.critic.parameters())
            )
            self.critic_adam.step()
            self.critic_adam.zero_grad()
