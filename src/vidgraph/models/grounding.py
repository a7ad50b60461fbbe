"""Turns a word-level model's output into predictions, and ties its words to boxes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vidgraph.corpus.boxes import corpus_size
from vidgraph.corpus.text import caption_words, sentence_of
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.models.base import on_device
from vidgraph.models.batches import Captions, Clips, Description, Features, Sentence, as_captions
from vidgraph.models.lexicon import Lexicon
from vidgraph.models.predictions import GroundedWord, Prediction

SHOWN_REGIONS = 12  # A frame's best regions, to which the stored graphs are cut.
TrueSentences = list[list[list[GroundedWord]]]  # By clip and caption.


@dataclass(frozen=True)
class Describer:
    lexicon: Lexicon
    features: Features
    corpus: Corpus
    names: list[str]  # The detector's classes, which label the regions in insights.

    def predictions(
        self, clips: list[Clip], said: Description, explain: bool, true: TrueSentences | None = None
    ) -> list[Prediction]:
        """`true` is None for a model that does not ground."""
        classes, predictions = self.lexicon.object_words, []
        for row, clip in enumerate(clips):
            words = self.lexicon.vocabulary.decode(said.words[row])
            named = [(i, i, classes[word]) for i, word in enumerate(words) if word in classes]
            size, times = self._frame(clip.id)
            objects = self._ground(clip.id, said, row, named) if true else None
            insights = self._insights(clip.id, said, row) if explain else {}
            own = true[row] if true else None
            predictions.append(Prediction(sentence_of(words), size, times, objects, own, insights))
        return predictions

    def true_sentences(
        self, clips: list[Clip], batch: Clips, ground: Callable[[Clips, Captions], Description]
    ) -> TrueSentences:
        """Where the model looks at the annotated words of the clips' own captions."""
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
                        (Sentence(self.lexicon.vocabulary.encode(words)), place, number, named)
                    )
        found: TrueSentences = [[[] for _ in clip.captions] for clip in clips]
        if asked:
            asked.sort(key=lambda entry: -len(entry[0].words))
            captions = as_captions([(place, sentence) for sentence, place, _, _ in asked], batch)
            said = ground(batch, on_device(captions, batch.appearance.device))
            for row, (_, place, number, named) in enumerate(asked):
                found[place][number] = self._ground(clips[place].id, said, row, named)
        return found

    def _read(self, clip: str, name: str) -> np.ndarray:
        return self.features.stores["regions"].read(clip, name)

    def _frame(self, clip: str) -> tuple[list[float], list[float]]:
        if "regions" not in self.features.stores:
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
                array = array[:, : self.features.time_steps(clip)]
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
