from dataclasses import fields

import pytest
from torch.testing import assert_close

from benchmarks.hast_baseline import dense_losses
from tests.models.hast import literal
from tests.models.hast.examples import CASES, build, gradients, lively, make_captions
from vidgraph.models.interface import Clips


@pytest.mark.parametrize("case", CASES)
def test_the_benchmarks_baseline_computes_what_we_compute(case):
    model, clips = lively(build("knn-hast")), CASES[case]()
    captions = make_captions(clips)
    one_for_each = Clips(*(getattr(clips, field.name)[captions.clip] for field in fields(Clips)))
    ours, dense = model.losses(clips, captions), dense_losses(model, one_for_each, captions)
    assert_close(ours, dense)
    assert_close(gradients(literal.total(ours), model), gradients(literal.total(dense), model))
