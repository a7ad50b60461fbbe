from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from tests.models.hast import literal
from tests.models.hast.examples import (
    CASES,
    HAST_VARIANTS,
    SIZES,
    build,
    gradients,
    lively,
    make_captions,
    make_clips,
)
from vidgraph.errors import VidgraphError
from vidgraph.models.settings import DecodeSettings

GREEDY = DecodeSettings(beam_size=1)


def assert_same_losses_and_gradients(model, clips, captions):
    ours, expected = model.losses(clips, captions), literal.losses(model, clips, captions)
    assert_close(ours, expected)
    assert_close(gradients(literal.total(ours), model), gradients(literal.total(expected), model))


def dense(band, nodes):
    """The band's entries between the given nodes."""
    regions = band.shape[1]
    matrix = band.new_zeros(len(nodes), len(nodes))
    for i, (frame, region) in enumerate(nodes):
        for j, (other_frame, other) in enumerate(nodes):
            if abs(frame - other_frame) <= 1:
                matrix[i, j] = band[frame, region, (other_frame - frame + 1) * regions + other]
    return matrix


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("variant", HAST_VARIANTS)
def test_losses_and_gradients_equal_the_dense_equations(variant, case):
    clips = CASES[case]()
    assert_same_losses_and_gradients(lively(build(variant)), clips, make_captions(clips))


def test_data_without_boxes_has_no_class_layer_and_only_the_word_loss():
    model, clips = lively(build("knn-hast", replace(SIZES, classes=0))), make_clips()
    captions = replace(make_captions(clips), positive=None, word_classes=None)
    model.start_classes({0: (torch.ones(SIZES.regions), torch.tensor(1.0))})
    assert model.enhancement.classifier is None
    assert_same_losses_and_gradients(model, clips, captions)


@pytest.mark.parametrize("case", CASES)
def test_banded_refinement_equals_the_dense_equations(case):
    model, clips = lively(build("knn-hast")), CASES[case]()
    insights = model.describe(clips, GREEDY, explain=True).insights
    for clip in range(2):
        nodes = literal.nodes_of(clips, clip)
        r_hat, _ = literal.enhance(model.enhancement, clips, clip, nodes)
        initial = literal.normalise(literal.initial_graph(clips, clip, nodes))
        expected = {
            "initial_graph": ((initial + initial.T) / 2).float(),
            "refined_graph": literal.refined_graph(model, clips, clip, nodes, r_hat),
        }
        for name, matrix in expected.items():
            assert_close(dense(insights[name][clip], nodes), matrix)
            # So there is no edge to a masked region, or to a frame beyond the clip.
            assert_close(insights[name][clip].sum(), matrix.sum())


def test_the_examples_have_edges_on_both_sides_of_the_threshold():
    model, clips = lively(build("knn-hast")), make_clips()
    nodes = literal.nodes_of(clips, 0)
    r_hat, _ = literal.enhance(model.enhancement, clips, 0, nodes)
    heads = model.graph.similarity.weights
    kept, positive = (literal.implicit_graph(heads, r_hat, nodes, e) > 0 for e in (0.4, 0))
    assert len(nodes) < kept.sum() < positive.sum()


@pytest.mark.parametrize("variant", HAST_VARIANTS)
def test_grounding_points_where_the_dense_attention_is_highest(variant):
    model, clips = lively(build(variant)), CASES["masked regions"]()
    captions = make_captions(clips)
    grounded = model.ground(clips, captions)
    for caption, clip in enumerate(captions.clip.tolist()[:3]):
        words = captions.words[caption, : captions.lengths[caption] - 1].tolist()
        assert grounded.words[caption] == words
        for t, (_, alpha, beta, _) in enumerate(literal.read(model, clips, clip, words)):
            for frame, share in enumerate(grounded.frame_attention[caption, t].tolist()):
                own = {region: b.item() for (f, region), b in beta.items() if f == frame}
                best = max(own, key=own.get, default=0)
                assert grounded.best_regions[caption, t, frame] == best
                expected = alpha[frame].item() if frame in alpha else sum(own.values())
                assert share == pytest.approx(expected)


def test_a_threshold_that_prunes_every_edge_gives_finite_gradients():
    model, clips = build("hast-no-init", threshold=1.0).double(), make_clips()
    loss = literal.total(model.losses(clips, make_captions(clips)))
    assert all(gradient.isfinite().all() for gradient in gradients(loss, model).values())


def test_no_tensor_is_as_large_as_the_dense_adjacency_matrix():
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor):
                self.size = max(self.size, result.numel())
            return result

    model, clips = build("knn-hast").double(), make_clips(rows=(2,), frames=40, regions=5)
    captions = make_captions(clips, owners=(0,), lengths=(3,))
    with Largest() as largest:
        literal.total(model.losses(clips, captions)).backward()
    assert 40 * 5 * 15 <= largest.size < (40 * 5) ** 2 / 2


def test_a_graph_without_any_source_of_edges_is_refused():
    with pytest.raises(VidgraphError, match="graph.layers: 0"):
        build("hast-no-init", refine=False)
    model, clips = build("hast-no-init", refine=False, layers=0).double(), make_clips()
    assert model.losses(clips, make_captions(clips))["words"].isfinite()


def test_classes_start_from_the_detectors_rows():
    model = build("knn-hast")
    before = model.enhancement.classifier.weight.clone()
    model.start_classes({2: (torch.arange(7.0), torch.tensor(-3.0))})
    layer = model.enhancement.classifier
    assert layer.weight[2].tolist() == list(range(7)) and layer.bias[2] == -3
    assert torch.equal(layer.weight[[0, 1, 3]], before[[0, 1, 3]])
