"""The batching that all extractors share."""

import numpy as np
import torch

from vidgraph.features.batching import Extractor


class Doubler(Extractor):
    def __init__(self):
        super().__init__(torch.device("cpu"), cpu_batch=2)
        self.seen = []

    def forward(self, batch):
        self.seen += batch[:, 0].tolist()
        return {"features": 2 * batch[:, :1], "width": torch.full((len(batch),), batch.shape[1])}


def test_an_input_that_repeats_the_last_is_computed_once_and_keeps_its_rows():
    values, widths = [1.0, 1.0, 1.0, 2.0, 3.0, 3.0, 3.0, 1.0], [2, 2, 2, 2, 2, 2, 5, 2]
    extractor = Doubler()
    arrays = extractor.run(torch.full((w,), v) for v, w in zip(values, widths, strict=True))
    assert extractor.seen == [1, 2, 3, 3, 1]
    np.testing.assert_array_equal(arrays["features"][:, 0], [2, 2, 2, 4, 6, 6, 6, 2])
    assert arrays["width"].tolist() == widths
