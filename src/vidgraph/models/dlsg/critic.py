"""The discriminative language validator (D-LSG Eq. 5 to 11)."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.models.dlsg import DlsgRecipe
from vidgraph.models.dlsg.layers import CHANNELS, ChannelLinear, ChannelNorm, affinity
from vidgraph.models.dlsg.model import Draft
from vidgraph.models.dlsg.packed import Tokens

KERNEL = 3
RESIDUAL_SCALE = 0.3
NORM_FLOOR = 1e-12  # Keeps the slope of a square root finite where the gradient vanishes.
Sentence = Float[Tensor, "token dim"]
PerCaption = Float[Tensor, " caption"]
# What Eq. 5 and Eq. 6 make of P, whichever caption is judged.
VisualSide = tuple[Float[Tensor, "caption both graph"], Float[Tensor, "2 caption selected dim"]]


@dataclass(frozen=True)
class Trial:
    """A batch as the validator reads it. All of Algorithm 1's inner steps share one."""

    generated: Float[Tensor, "token word"]  # C^g: the decoder's distributions.
    truth: Int[Tensor, " token"]  # C^r.
    selected: Float[Tensor, "2 caption selected dim"]
    shares: Float[Tensor, "2 caption selected"]
    tokens: Tokens
    absent: Bool[Tensor, "caption 1 step"]
    windows: Int[Tensor, " neighbour"]  # Each token's KERNEL neighbours, from 1; 0 beyond an end.

    @classmethod
    def of(cls, draft: Draft, lengths: Int[Tensor, " caption"]) -> "Trial":
        device = draft.truth.device
        tokens = Tokens.of(lengths, device)
        numbers = tokens.pad(torch.arange(1, len(draft.truth) + 1, device=device))
        windows = functional.pad(numbers, (KERNEL // 2, KERNEL // 2)).unfold(1, KERNEL, 1)
        generated = draft.logits.softmax(dim=-1, dtype=draft.selected.dtype)
        absent, windows = (numbers == 0)[:, None], tokens.pack(windows).flatten()
        return cls(generated, draft.truth, draft.selected, draft.shares, tokens, absent, windows)

    def detached(self) -> "Trial":
        return replace(self, generated=self.generated.detach())


class ResidualBlock(nn.Module):
    """Two 1D convolutions, as products over packed tokens: no padding is read or computed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Linear(KERNEL * width, width) for _ in range(2))

    def forward(self, features: Sentence, windows: Int[Tensor, " neighbour"]) -> Sentence:
        change = features
        for convolution in self.convolutions:
            gathered = functional.pad(change.relu(), (0, 0, 1, 0)).index_select(0, windows)
            change = convolution(gathered.view(len(features), -1))
        return features.add(change, alpha=RESIDUAL_SCALE)


class Critic(nn.Module):
    def __init__(self, recipe: DlsgRecipe, vocabulary: int) -> None:
        super().__init__()
        width, graph = recipe.critic.width, recipe.model.graph_width
        # The first layer is linear in the caption, so a true word is a look-up, and a blend of
        # two captions is the blend of their embeddings.
        self.embedding = nn.Parameter(torch.randn(vocabulary, width))
        self.blocks = nn.ModuleList(ResidualBlock(width) for _ in range(recipe.critic.blocks))
        self.psi = ChannelLinear(graph, graph)
        self.phi = nn.Linear(width, graph)
        self.project = ChannelLinear(width, graph, bias=False)
        self.norm = ChannelNorm(graph)
        self.u = ChannelLinear(graph, width, bias=False)
        self.v = ChannelLinear(graph, width, bias=False)
        self.scalar = ChannelLinear(width, 1)
        self.balance = nn.Linear(width, CHANNELS, bias=False)

    def forward(self, trial: Trial, blend: PerCaption) -> dict[str, Tensor]:
        """The terms of Eq. 10, summed over captions. `blend` is the true caption's share of Ĉ."""
        real = functional.embedding(trial.truth, self.embedding)
        generated = trial.generated @ self.embedding
        visual = self._visual_side(trial)
        gap = self._score(generated, trial, visual) - self._score(real, trial, visual)

        between = generated.lerp(real, blend[trial.tokens.row, None])
        score = self._score(between, trial, visual).sum()
        (slope,) = torch.autograd.grad(score, between, create_graph=True)
        squares = trial.tokens.pad(self._squared_norms(slope)).sum(dim=1)
        penalty = (squares.clamp(min=NORM_FLOOR).sqrt() - 1).square()
        return {"gap": gap.sum(), "penalty": penalty.sum()}

    def judge(self, trial: Trial) -> PerCaption:
        """D(C^g | P), for Eq. 11."""
        return self._score(trial.generated @ self.embedding, trial, self._visual_side(trial))

    def _visual_side(self, trial: Trial) -> VisualSide:
        queries = self.psi(trial.selected).tanh().transpose(0, 1).flatten(1, 2)
        return queries, self.v(trial.selected).tanh()

    def _score(self, sentence: Sentence, trial: Trial, visual: VisualSide) -> PerCaption:
        queries, originals = visual
        for block in self.blocks:
            sentence = block(sentence, trial.windows)
        keys, padded = trial.tokens.pad(self.phi(sentence).tanh()), trial.tokens.pad(sentence)
        gathered = affinity(queries, keys, trial.absent) @ padded
        gathered = gathered.unflatten(1, (CHANNELS, -1)).transpose(0, 1)
        rebuilt = self.norm(self.project(gathered))  # Eq. 5
        pairs = self.scalar(self.u(rebuilt).tanh() * originals).sigmoid()  # Eq. 6
        channels = (pairs.squeeze(-1) * trial.shares).sum(dim=-1)  # Eq. 7
        mean = padded.sum(dim=1) / (~trial.absent).sum(dim=-1)
        return (self.balance(mean).softmax(dim=-1) * channels.T).sum(dim=-1)  # Eq. 8 and 9

    def _squared_norms(self, slope: Sentence) -> Float[Tensor, " token"]:
        """|slope Eᵀ|²: the gradient by the caption itself. EᵀE spares the vocabulary-wide one."""
        (words, width), tokens = self.embedding.shape, len(slope)
        if width * (words + tokens) < tokens * words:
            return (slope @ (self.embedding.T @ self.embedding) * slope).sum(dim=1)
        return (slope @ self.embedding.T).square().sum(dim=1)
