"""The latent semantic graph: from a clip's features to its visual words (D-LSG Eq. 1 to 4)."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.models.bilstm import read_packed, read_whole
from vidgraph.models.dlsg import DlsgSettings
from vidgraph.models.dlsg.layers import CHANNELS, ChannelLinear, ChannelNorm, affinity
from vidgraph.models.dlsg.packed import Tokens
from vidgraph.models.dlsg.standardise import Standardiser
from vidgraph.models.interface import Clips, Sizes

Frames = Float[Tensor, "2 clip row dim"]
Absent = Bool[Tensor, "clip 1 item"]  # True at padding.
# Layer norm's usual 1e-5 would let the scale of small features through.
REGION_EPSILON = 1e-12


@dataclass(frozen=True)
class VisualWords:
    """P^o and P^m. Without latent aggregation each time step stands as a word."""

    words: Float[Tensor, "2 clip word dim"]
    absent: Absent | None  # None if there is no padding.
    sources: Float[Tensor, "2 clip word row"] | None  # The weights of Eq. 4.


def _standardiser(settings: DlsgSettings, width: int) -> nn.Module:
    return Standardiser(width) if settings.standardise_features else nn.Identity()


class FrameNodes(nn.Module):
    """V^a and V^m. Motion is a BiLSTM's reading of both kinds of features."""

    def __init__(self, settings: DlsgSettings, sizes: Sizes) -> None:
        super().__init__()
        hidden, width = settings.hidden_width, settings.graph_width
        self.standard_appearance = _standardiser(settings, sizes.appearance)
        self.standard_motion = _standardiser(settings, sizes.motion)
        self.appearance = nn.Linear(sizes.appearance, width)
        self.joint = nn.Linear(sizes.appearance + sizes.motion, hidden)
        self.lstm = nn.LSTM(hidden, hidden, batch_first=True, bidirectional=True)
        self.lstm_norm = nn.LayerNorm(2 * hidden)
        self.motion = nn.Linear(2 * hidden, width)
        self.norm = ChannelNorm(width)
        self.dropout = nn.Dropout(settings.dropout)
        # Standardised features are overfitted sooner. In raw ones, it would mostly drop their mean.
        self.feature_dropout = nn.Dropout(settings.dropout if settings.standardise_features else 0)

    def partial_fit(self, clip: Clips) -> None:
        """Add one clip, without padded time steps, to the standardisers' statistics."""
        if isinstance(self.standard_appearance, Standardiser):
            self.standard_appearance.partial_fit(clip.appearance[0])
        if isinstance(self.standard_motion, Standardiser):
            self.standard_motion.partial_fit(clip.motion[0])

    def forward(self, clips: Clips) -> Frames:
        appearance = self.feature_dropout(self.standard_appearance(clips.appearance))
        motion = self.feature_dropout(self.standard_motion(clips.motion))
        joint = self.joint(torch.cat([appearance, motion], dim=-1))
        motion = self.motion(self.dropout(self.lstm_norm(self._bilstm(joint, clips.row_counts))))
        return self.norm(torch.stack([self.appearance(appearance), motion]))

    def _bilstm(
        self, rows: Float[Tensor, "clip row dim"], counts: Int[Tensor, " clip"]
    ) -> Float[Tensor, "clip row both"]:
        if counts.min() == rows.shape[1]:
            return read_whole(self.lstm, rows)
        steps = Tokens.of(counts, rows.device, rows.shape[1])
        return steps.pad(read_packed(self.lstm, steps.pack(rows), steps))


class ConditionalGraph(nn.Module):
    """Passes all regions of a clip to each of its frames (Eq. 1 to 3)."""

    def __init__(self, settings: DlsgSettings, region_width: int) -> None:
        super().__init__()
        width, self.normalise = settings.graph_width, settings.normalise_regions
        self.psi = ChannelLinear(width, width)
        self.phi = nn.Linear(region_width, width)
        self.project = ChannelLinear(region_width, width, bias=False)
        self.norm = ChannelNorm(width)
        self.standard = _standardiser(settings, region_width)

    def partial_fit(self, clip: Clips) -> None:
        """Add a clip's unmasked regions to the standardiser's statistics."""
        if isinstance(self.standard, Standardiser) and clip.regions is not None:
            self.standard.partial_fit(self._normalised(clip.regions[clip.region_mask].float()))

    def _normalised(
        self,
        regions: Float[Tensor, "*any dim"],
        weight: Float[Tensor, " dim"] | None = None,
        bias: Float[Tensor, " dim"] | None = None,
    ) -> Float[Tensor, "*any dim"]:
        if not self.normalise:
            return regions
        # Autocast would make a float32 copy of the largest tensor. The kernel sums in float32.
        with torch.autocast(regions.device.type, enabled=False):
            return functional.layer_norm(regions, regions.shape[-1:], weight, bias, REGION_EPSILON)

    def forward(
        self, frames: Frames, regions: Float[Tensor, "clip region dim"], absent: Absent
    ) -> Frames:
        if self.normalise and isinstance(self.standard, Standardiser):  # One copy, not two.
            regions = self._normalised(regions, *self.standard.affine(regions.dtype))
        else:
            regions = self.standard(self._normalised(regions))
        # The channels' rows go end to end, so that the regions are never copied.
        queries = self.psi(frames).tanh().transpose(0, 1).flatten(1, 2)
        weights = affinity(queries, self.phi(regions).tanh_(), absent)
        # Summing before W_a projects T vectors, not T x N.
        messages = (weights @ regions).masked_fill(absent.all(dim=-1, keepdim=True), 0)
        messages = messages.unflatten(1, (CHANNELS, -1)).transpose(0, 1)
        return self.norm(frames + self.project(messages))


class LatentAggregation(nn.Module):
    """Sums the frames up as K visual words (Eq. 4)."""

    def __init__(self, settings: DlsgSettings) -> None:
        super().__init__()
        count, width = settings.visual_words, settings.graph_width
        self.scaled = settings.scale_aggregation
        self.theta = nn.Parameter(torch.randn(CHANNELS, 1, count, width))
        self.psi = ChannelLinear(width, width)
        self.phi = ChannelLinear(width, width)
        self.project = ChannelLinear(width, width, bias=False)
        self.norm = ChannelNorm(width)

    def forward(
        self, frames: Frames, absent: Absent | None
    ) -> tuple[Float[Tensor, "2 clip word dim"], Float[Tensor, "2 clip word row"]]:
        queries, keys = self.psi(self.theta).tanh(), self.phi(frames).tanh()
        weights = affinity(queries, keys, absent, self.scaled)
        return self.norm(self.project(weights @ frames)), weights


class Encoder(nn.Module):
    def __init__(self, settings: DlsgSettings, sizes: Sizes) -> None:
        super().__init__()
        self.frames = FrameNodes(settings, sizes)
        self.graph = (
            ConditionalGraph(settings, sizes.regions) if settings.conditional_graph else None
        )
        self.aggregation = LatentAggregation(settings) if settings.latent_aggregation else None

    def forward(self, clips: Clips) -> VisualWords:
        frames = self.frames(clips)
        if self.graph is not None:
            assert clips.regions is not None and clips.region_mask is not None
            masked = ~clips.region_mask.flatten(1)[:, None]
            frames = self.graph(frames, clips.regions.flatten(1, 2), masked)
        padding = torch.arange(frames.shape[2]) >= clips.row_counts[:, None, None]
        absent = padding.to(frames.device, non_blocking=True) if padding.any() else None
        if self.aggregation is None:
            return VisualWords(frames, absent, None)
        words, sources = self.aggregation(frames, absent)
        return VisualWords(words, None, sources)
