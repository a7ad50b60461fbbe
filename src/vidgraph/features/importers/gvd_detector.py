"""The last layers of GVD's Visual Genome detector. Its release stops before them, at fc6."""

import logging
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.features.detector_classes import BACKGROUND, DetectorClasses
from vidgraph.features.importers.array_pickle import load_array
from vidgraph.features.importers.checks import check_array
from vidgraph.io.text import read_text

log = logging.getLogger(__name__)


class GvdDetector:
    def __init__(self, files: dict[str, Path]) -> None:
        def load(name: str, *shape: int | str) -> np.ndarray:
            array = load_array(files[name])
            check_array(files[name], array, shape)
            return array

        self._names = files.get("class_names")
        self._fc7_weight = load("fc7_w", "fc7", "fc6")
        self.fc7_width, self.fc6_width = self._fc7_weight.shape
        self._fc7_bias = load("fc7_b", self.fc7_width)
        self._class_weight = load("cls_score_w", "class", self.fc7_width)
        self.class_count = len(self._class_weight)  # With the background, which is class 0.
        self._class_bias = load("cls_score_b", self.class_count)

    def fc7(self, fc6: np.ndarray) -> np.ndarray:
        """[region, fc6] -> [region, fc7]."""
        return np.maximum(fc6.astype(np.float32) @ self._fc7_weight.T + self._fc7_bias, 0)

    def classify(self, fc7: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each region's likeliest class, and its probability."""
        logits = fc7 @ self._class_weight.T + self._class_bias
        return logits.argmax(axis=1), 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(axis=1)

    def classes(self) -> DetectorClasses:
        if self._names is None:
            log.warning(
                "The release names no classes, so only the background starts from the detector's "
                "weights. Copy data/vg_object_vocab.txt from GVD's repository into its folder."
            )
            names = [f"#{number}" for number in range(1, self.class_count)]
        else:
            names = [line.strip() for line in read_text(self._names).strip().split("\n")]
            if len(names) != self.class_count - 1:
                raise VidgraphError(
                    f"{self._names} has {len(names)} lines, but cls_score_w.pkl has "
                    f"{self.class_count - 1} classes after the background. Copy the file again."
                )
        return DetectorClasses([BACKGROUND, *names], self._class_weight, self._class_bias)
