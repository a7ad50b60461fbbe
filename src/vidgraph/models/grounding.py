"""Has a trained model describe clips, and ties its words to boxes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from vidgraph.corpus.boxes import corpus_size
from vidgraph.corpus.text import caption_words, sentence_of
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.io.store import Arrays
from vidgraph.models.batches import Features, OneClip, on_device
from vidgraph.models.interface import Description
from vidgraph.models.predictions import GroundedWord, Prediction
from vidgraph.models.sentences import Sentence, as_captions

BATCH_CLIPS = 32
SHOWN_REGIONS = 12  # A frame's best regions, to which the stored graphs are cut.
_PIXELS = Corpus((), "a video's own pixels")


def batches_of(ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + BATCH_CLIPS] for start in range(0, len(ids), BATCH_CLIPS))


def describe_clip(model: Any, features: Mapping[str, Arrays]) -> Prediction:
    """`features` are one clip's arrays, by stage. Boxes are in the displayed video's pixels."""
    sources = {stage: OneClip(arrays) for stage, arrays in features.items()}
    read = Features(sources, model.recipe, model.card.min_region_score)
    return Describer(model, read, _PIXELS).describe([""])[0]


class Describer:
    def __init__(
        self, model: Any, features: Features, corpus: Corpus, names: tuple[str, ...] = ()
    ) -> None:
        """`names` are the detector's classes, which label the regions in insights."""
        self.model, self.features, self.corpus, self.names = model, features, corpus, names

    @torch.no_grad()
    def describe(self, ids: list[str], explain: bool = False) -> list[Prediction]:
        clips = self.features.clips_on(ids, self.model.device)
        said = self.model.captioner.describe(clips, self.model.recipe.decode, explain)
        objects = self.model.card.object_words
        predictions = []
        for row, clip in enumerate(ids):
            words = self.model.vocabulary.decode(said.words[row])
            prediction = Prediction(sentence_of(words), *self._frame(clip))
            if self.model.captioner.grounds:
                named = [(i, i, objects[word]) for i, word in enumerate(words) if word in objects]
                prediction = replace(prediction, objects=self._ground(clip, said, row, named))
            if explain:
                prediction = replace(prediction, insights=self._insights(clip, said, row))
            predictions.append(prediction)
        return predictions

    @torch.no_grad()
    def true_sentences(self, clips: list[Clip]) -> list[list[list[GroundedWord]]]:
        """For each clip and each of its captions, where the model looks at the annotated words."""
        asked = []
        for place, clip in enumerate(clips):
            for number, caption in enumerate(clip.captions):
                words, step_of = caption_words(caption)
                classes = dict(caption.withheld)
                for box in caption.boxes:
                    classes |= dict(zip(box.words, box.classes, strict=False))
                named = [
                    (t, step_of[t], name) for t, name in sorted(classes.items()) if t in step_of
                ]
                if named:
                    asked.append(
                        (Sentence(self.model.vocabulary.encode(words)), place, number, named)
                    )
        found: list[list[list[GroundedWord]]] = [[[] for _ in clip.captions] for clip in clips]
        if asked:
            asked.sort(key=lambda entry: -len(entry[0].words))
            captions = as_captions([(place, sentence) for sentence, place, _, _ in asked])
            device = self.model.device
            batch = self.features.clips_on([clip.id for clip in clips], device)
            said = self.model.captioner.ground(batch, on_device(captions, device))
            for row, (_, place, number, named) in enumerate(asked):
                found[place][number] = self._ground(clips[place].id, said, row, named)
        return found

    def _read(self, clip: str, name: str) -> np.ndarray:
        assert self.features.regions is not None
        return self.features.regions.read(clip, name)

    def _frame(self, clip: str) -> tuple[list[float], list[float]]:
        if self.features.regions is None:
            return [], []
        size = corpus_size(self.corpus, self._read(clip, "size"))
        return list(size), _rounded(self._read(clip, "times"), 4)

    def _boxes(self, clip: str) -> np.ndarray:
        """[frame, region, 4] in the corpus's coordinates."""
        return self._read(clip, "boxes") * (corpus_size(self.corpus, self._read(clip, "size")) * 2)

    def _ground(
        self, clip: str, said: Description, row: int, named: list[tuple[int, int, str]]
    ) -> list[GroundedWord]:
        """`named` holds (index to report, decoding step, class)."""
        assert said.best_regions is not None and said.frame_attention is not None
        boxes = self._boxes(clip)
        best, attention = said.best_regions[row].cpu().numpy(), said.frame_attention[row].cpu()
        return [
            GroundedWord(
                index,
                name,
                _rounded(boxes[np.arange(len(boxes)), best[step]], 2),
                _rounded(attention[step].numpy(), 4),
            )
            for index, step, name in named
        ]

    def _insights(self, clip: str, said: Description, row: int) -> dict[str, Any]:
        insights: dict[str, Any] = {}
        for name, values in said.insights.items():
            array = values[row].float().cpu().numpy()
            if name.endswith("_graph"):
                frames, count, _ = array.shape
                bands = array.reshape(frames, count, 3, count)
                array = bands[:, :SHOWN_REGIONS, :, :SHOWN_REGIONS]
                array = array.reshape(frames, array.shape[1], -1)
                insights["regions"] = self._best_regions(clip)
            elif name.endswith("_words"):
                array = array[:, : self.features.sources["appearance"].shape(clip, "features")[0]]
            insights[name] = _rounded(array, 4)
        return insights

    def _best_regions(self, clip: str) -> dict[str, Any]:
        classes = self._read(clip, "classes")[:, :SHOWN_REGIONS].tolist()
        return {
            "boxes": _rounded(self._boxes(clip)[:, :SHOWN_REGIONS], 1),
            "scores": _rounded(self._read(clip, "scores")[:, :SHOWN_REGIONS], 3),
            "names": [
                [self.names[c] if 0 <= c < len(self.names) else "" for c in frame]
                for frame in classes
            ],
        }


def _rounded(array: np.ndarray, digits: int) -> Any:
    return array.astype(float).round(digits).tolist()
