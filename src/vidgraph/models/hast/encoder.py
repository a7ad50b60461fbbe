"""HAST's encoders: of the time steps (section 3.1), and of the regions (Eq. 1)."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.graphs.band import Nodes
from vidgraph.models.bilstm import read_packed, read_whole
from vidgraph.models.dlsg.packed import Tokens
from vidgraph.models.hast import GroundedSettings, TopDownSettings
from vidgraph.models.interface import Clips, Sizes
from vidgraph.models.settings import NetworkSettings

# The BiLSTM's states h; v_pool, the mean of the embedded steps; and the `row_mask`.
EncodedRows = tuple[Float[Tensor, "clip row h"], Float[Tensor, "clip h"], Bool[Tensor, "clip row"]]
ClassLogProbs = Float[Tensor, "clip frame region class"]  # Logarithms; class 0 is the background.


def standardised(values: Float[Tensor, "... dim"]) -> Float[Tensor, "... dim"]:
    """Layer norm without weights, so that no input outweighs another by its units."""
    return functional.layer_norm(values, values.shape[-1:])


def row_mask(clips: Clips) -> Bool[Tensor, "clip row"]:
    """True at a clip's own time steps, up to the last one of the longest clip."""
    mask = torch.arange(int(clips.row_counts.max())) < clips.row_counts[:, None]
    return mask.to(clips.appearance.device, non_blocking=True)


class RowEmbedding(nn.Module):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.project = nn.Linear(sizes.appearance + sizes.motion, settings.hidden_width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self, appearance: Float[Tensor, "*row appearance"], motion: Float[Tensor, "*row motion"]
    ) -> Float[Tensor, "*row dim"]:
        joined = torch.cat([standardised(appearance), standardised(motion)], dim=-1)
        return self.dropout(self.project(joined).relu())


class TemporalEncoder(nn.Module):
    """A BiLSTM over each clip's own time steps. Padding is neither embedded nor read."""

    def __init__(self, settings: TopDownSettings, sizes: Sizes) -> None:
        super().__init__()
        self.width = settings.hidden_width
        self.embed = RowEmbedding(settings, sizes)
        half, layers = (self.width + 1) // 2, settings.temporal_layers
        self.lstm = nn.LSTM(self.width, half, layers, batch_first=True, bidirectional=True)

    def forward(self, clips: Clips) -> EncodedRows:
        counts = clips.row_counts
        rows = int(counts.max())
        if rows == counts.min():
            embedded = self.embed(clips.appearance[:, :rows], clips.motion[:, :rows])
            states = read_whole(self.lstm, embedded)
        else:
            steps = Tokens.of(counts, clips.appearance.device, clips.appearance.shape[1])
            packed = self.embed(steps.pack(clips.appearance), steps.pack(clips.motion))
            states = steps.pad(read_packed(self.lstm, packed, steps))[:, :rows]
            embedded = steps.pad(packed)
        pooled = embedded.sum(dim=1) / counts.to(embedded.device, non_blocking=True)[:, None]
        # At an odd width the two directions give one number too many.
        return states[:, :, : self.width], pooled, row_mask(clips)


class RegionEnhancement(nn.Module):
    """W_p [R | M_sp | M_r]. Data without boxes has no classes, and so no M_r."""

    def __init__(self, settings: GroundedSettings, sizes: Sizes) -> None:
        super().__init__()
        classes = sizes.classes + 1 if sizes.classes else 0
        self.position = nn.Linear(5, settings.position_width)
        self.classifier = nn.Linear(sizes.regions, classes) if classes else None
        # W_p in two blocks of columns: joined, it would compute a gradient for the fixed R too.
        self.from_features = nn.Linear(sizes.regions, settings.graph_width, bias=False)
        rest = settings.position_width + classes
        self.from_rest = nn.Linear(rest, settings.graph_width, bias=False)

    def forward(
        self, regions: Nodes, boxes: Float[Tensor, "clip frame region 4"]
    ) -> tuple[Nodes, ClassLogProbs | None]:
        frames = boxes.shape[1]
        times = torch.arange(frames, device=boxes.device, dtype=boxes.dtype) / frames
        places = torch.cat([boxes, times[:, None, None].expand_as(boxes[..., :1])], dim=3)
        rest = standardised(self.position(places).relu())
        classes = None
        if self.classifier is not None:
            classes = self.classifier(regions).log_softmax(3, dtype=self.classifier.weight.dtype)
            rest = torch.cat([rest, standardised(classes.exp())], dim=3)
        return self.from_features(standardised(regions)) + self.from_rest(rest), classes
