"""Temp-Attn: HAST's BiLSTM and two-LSTM decoder, without regions."""

from torch import Tensor

from vidgraph.models.hast.decoder import TopDownDecoder
from vidgraph.models.hast.teaching import word_loss
from vidgraph.models.hast.temporal import TemporalEncoder, row_mask
from vidgraph.models.interface import Captioner, Captions, Clips, Description, Sizes
from vidgraph.models.recipe import Recipe
from vidgraph.models.search import Tensors
from vidgraph.models.settings import DecodeSettings


class TemporalAttention(Captioner):
    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.temporal = TemporalEncoder(recipe.model, sizes)
        self.decoder = TopDownDecoder(recipe.model, sizes.vocabulary, regions=None)

    def losses(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> dict[str, Tensor]:
        reading = self.decoder.read(self._encode(clips), captions, teacher)
        return {"words": word_loss(self.decoder.logits(reading.hidden), captions)}

    def describe(self, clips: Clips, decode: DecodeSettings, explain: bool = False) -> Description:
        found = self.decoder.write(self._encode(clips), decode, self.recipe.text.max_words)
        return Description(found.words)

    def _encode(self, clips: Clips) -> Tensors:
        rows, pooled = self.temporal(clips)
        return self.decoder.remember_rows(rows, pooled, row_mask(clips))
