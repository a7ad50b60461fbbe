"""Temp-Attn: HAST's BiLSTM and two-LSTM decoder, without regions."""

from torch import Tensor

from vidgraph.models.baselines import TemporalRecipe
from vidgraph.models.hast.decoder import TopDownDecoder, word_loss
from vidgraph.models.hast.encoder import TemporalEncoder, row_mask
from vidgraph.models.interface import Captioner, Captions, Clips, Description, Sizes
from vidgraph.models.search import Tensors
from vidgraph.models.settings import DecodeSettings


class TemporalAttention(Captioner):
    def __init__(self, recipe: TemporalRecipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.temporal = TemporalEncoder(recipe.model, sizes)
        self.decoder = TopDownDecoder(recipe.model, sizes.vocabulary, regions=None)

    def losses(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> dict[str, Tensor]:
        decoded = self.decoder.teacher_force(self._encode(clips), captions, teacher)
        return {"words": word_loss(self.decoder.logits(decoded.hidden), captions)}

    def describe(self, clips: Clips, decode: DecodeSettings, explain: bool = False) -> Description:
        found = self.decoder.generate(self._encode(clips), decode, self.recipe.text.max_words)
        return Description(found.words)

    def _encode(self, clips: Clips) -> Tensors:
        rows, pooled = self.temporal(clips)
        return self.decoder.precompute_rows(rows, pooled, row_mask(clips))
