"""The global encoder: appearance and motion, row by row (HAST, section 3.1)."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from vidgraph.models.hast.enhancement import standardised
from vidgraph.models.interface import Clips, Sizes
from vidgraph.models.recipe import ModelSettings


def row_mask(clips: Clips) -> Bool[Tensor, "clip row"]:
    """True at a clip's own rows, up to the last row of the longest clip."""
    mask = torch.arange(int(clips.row_counts.max())) < clips.row_counts[:, None]
    return mask.to(clips.appearance.device, non_blocking=True)


class RowEmbedding(nn.Module):
    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__()
        self.project = nn.Linear(sizes.appearance + sizes.motion, settings.hidden_width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self, appearance: Float[Tensor, "*row appearance"], motion: Float[Tensor, "*row motion"]
    ) -> Float[Tensor, "*row dim"]:
        joined = torch.cat([standardised(appearance), standardised(motion)], dim=-1)
        return self.dropout(self.project(joined).relu())


class TemporalEncoder(nn.Module):
    """A BiLSTM over each clip's own rows. Padding is neither embedded nor read."""

    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__()
        self.width = settings.hidden_width
        self.embed = RowEmbedding(settings, sizes)
        self.lstm = nn.LSTM(
            self.width,
            (self.width + 1) // 2,
            settings.temporal_layers,
            batch_first=True,
            bidirectional=True,
        )

    def forward(
        self, clips: Clips
    ) -> tuple[Float[Tensor, "clip row dim"], Float[Tensor, "clip dim"]]:
        """The BiLSTM's states h, and v_pool, the mean of the embedded rows."""
        counts = clips.row_counts
        rows = int(counts.max())
        if rows == counts.min():
            # On a CPU, only an unpacked batch runs in the fused kernel.
            embedded = self.embed(clips.appearance[:, :rows], clips.motion[:, :rows])
            states, _ = self.lstm(embedded)
        else:
            appearance, motion = (
                pack_padded_sequence(part, counts, batch_first=True, enforce_sorted=False)
                for part in (clips.appearance, clips.motion)
            )
            packed = appearance._replace(data=self.embed(appearance.data, motion.data))
            states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
            embedded, _ = pad_packed_sequence(packed, batch_first=True)
        pooled = embedded.sum(dim=1) / counts.to(embedded.device, non_blocking=True)[:, None]
        # At an odd width the two directions give one number too many.
        return states[:, :, : self.width], pooled
