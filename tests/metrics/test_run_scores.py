import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider
from scipy import stats

from vidgraph.corpus.types import Box, Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest
from vidgraph.metrics import java
from vidgraph.metrics.match import Embeddings
from vidgraph.metrics.recall import Recall, read_recall, write_recall
from vidgraph.metrics.run_scores import score_run
from vidgraph.metrics.score_files import score_files
from vidgraph.metrics.scores import CONSTANT, SHUFFLED, RunScores
from vidgraph.metrics.submissions import write_submission
from vidgraph.models.data import InMemory
from vidgraph.predictions import GroundedWord, Prediction, save_predictions
from vidgraph.settings.config import ScoreSettings

BOX, OFF = [10.0, 10.0, 50.0, 50.0], [60.0, 60.0, 90.0, 90.0]
SENTENCES = {
    "dog": "one dog runs on grass",
    "cat": "the cat sleeps all day",
    "man": "a man plays his guitar",
    "car": "some car turns left slowly",
}


def clip(split, name, number):
    text = SENTENCES[name]
    boxes = () if split == "test" else (Box(tuple(BOX), (name,), (1,), frame=1),)
    video, segment = f"{split}{number // 2}", number % 2
    captions = (Caption(text, tuple(text.split()), boxes),)
    return Clip(
        f"{video}_segment_0{segment}", video, split, captions, segment, segment + 1, segment
    )


def make_corpus():
    clips = [clip(split, name, n) for split in ("val", "test") for n, name in enumerate(SENTENCES)]
    clips += [clip("train", name, n) for n, name in enumerate(["dog", "cat", "cat", "man"])]
    texts = list(SENTENCES.values())
    dense = {
        video: {"timestamps": [[0, 1], [1, 2]], "sentences": texts[at : at + 2]}
        for video, at in [("val0", 0), ("val1", 2), ("not in the subset", 0)]
    }
    return Corpus(
        tuple(clips), "", box_frames=2, withheld_splits=("test",), dense_references={"val": [dense]}
    )


CORPUS = make_corpus()


def predict(split, wrong=0, grounds=True):
    """Right about every clip but the first `wrong`."""
    predictions = {}
    for number, one in enumerate(CORPUS.split(split)):
        truth = one.captions[0]
        words = [GroundedWord(1, truth.tokens[1], [OFF, OFF if number < wrong else BOX], [0, 1])]
        caption = "nothing" if number < wrong else truth.text
        grounding = (words, [words]) if grounds else ()
        predictions[one.id] = Prediction(caption, [100, 100], [0.25, 0.75], *grounding)
    return predictions


def embeddings():
    """Each sentence has an axis of its own, on which the frames of its clips lie."""
    axes = dict(zip([*SENTENCES.values(), "nothing"], np.eye(5), strict=True))
    frames = InMemory({one.id: {"vector": axes[one.captions[0].text]} for one in CORPUS.clips})
    return Embeddings(frames, InMemory({digest(text): {"vector": axes[text]} for text in axes}))


@pytest.fixture(scope="module")
def run(tmp_path_factory, without_paraphrases):
    folder, paths, started = tmp_path_factory.mktemp("run"), {}, []
    systems = {("full", 0): (0, True), ("full", 1): (0, True), ("d-lsg", 0): (0, False)}
    systems |= {("ablation", 0): (1, True), ("ablation", 1): (2, True)}
    for split in ("val", "test"):
        for (variant, seed), how in systems.items():
            paths[variant, seed, split] = folder / f"{variant}-{seed}-{split}.json"
            save_predictions(paths[variant, seed, split], predict(split, *how))
        paths["alias", 0, split] = paths["full", 0, split]
    with pytest.MonkeyPatch.context() as patch:
        real = java.find_java()
        patch.setattr(java, "find_java", lambda: started.append(real) or real)
        against = {"ablation": "full", "full": "full"}
        scores = score_run(CORPUS, paths, against, ScoreSettings(), "d-lsg", None, embeddings())
    scores.save(folder / "scores.json")
    return RunScores.load(folder / "scores.json"), len(started)


def find(run, *key):
    [row] = [s for s in run[0].scores if (s.variant, s.seed, s.split, s.protocol, s.metric) == key]
    return row


def test_java_starts_once_for_each_tool_however_many_variants_there_are(run):
    assert run[1] == len(["tokenizer", "normalizer", "meteor"])


def test_each_protocol_scores_the_share_of_right_clips(run):
    for protocol, metric in [
        ("corpus", "ROUGE-L"),
        ("corpus", "match"),
        ("activitynet", "ROUGE-L"),
        ("grounding", "F1_all"),
        ("grounding", "localization"),
    ]:
        assert find(run, "alias", 0, "val", protocol, metric).value == pytest.approx(100)
        assert find(run, "ablation", 0, "val", protocol, metric).value == pytest.approx(75)
    assert not [s for s in run[0].scores if (s.split, s.protocol) == ("test", "activitynet")]


def test_a_score_that_cannot_be_had_says_why(run):
    assert find(run, "full", 0, "test", "grounding", "F1_all").reason.startswith("withheld")
    assert "does not ground" in find(run, "d-lsg", 0, "val", "grounding", "F1_all").reason
    assert all((score.value is None) == bool(score.reason) for score in run[0].scores)


def test_controls_are_the_best_training_sentence_and_shuffled_captions(run):
    assert (run[0].constant_caption, run[0].shuffled_from) == (SENTENCES["cat"], "d-lsg")
    assert find(run, CONSTANT, 0, "test", "corpus", "ROUGE-L").value == pytest.approx(25)
    assert find(run, SHUFFLED, 0, "test", "corpus", "ROUGE-L").value == 0


def test_differences_average_seeds_and_resample_whole_videos(run):
    differences = {(d.variant, d.split, d.protocol, d.metric): d for d in run[0].differences}
    found = differences["ablation", "val", "corpus", "ROUGE-L"]
    # The first video loses 50 under one seed and 100 under the other; the second loses nothing.
    # So the videos' variance is 37.5², and the seeds' 12.5², each with one degree of freedom.
    freedom = (37.5**2 + 12.5**2) ** 2 / (37.5**4 + 12.5**4)
    margin = stats.t.ppf(0.975, freedom) * np.hypot(37.5, 12.5)
    assert (found.value, found.high - found.value) == pytest.approx((-37.5, margin), rel=0.03)
    assert differences["ablation", "val", "grounding", "F1_loc"].value == pytest.approx(-37.5)
    assert {variant for variant, *_ in differences} == {"ablation"}


def test_the_ranking_compares_all_with_the_first_and_each_with_the_controls(run):
    ranking = run[0].ranking
    assert ranking.order == ["full", "d-lsg", "alias", "ablation"] == [*ranking.validation]
    assert ranking.find("full").value == pytest.approx(1000)
    assert ranking.find("ablation", "full").value == pytest.approx(-375)
    assert ranking.find(SHUFFLED, "ablation").value == pytest.approx(-625)
    assert ranking.find("alias", "full").p == 1
    assert ranking.variety[CONSTANT].alike == 100 and ranking.variety["full"].copied == 75
    assert set(ranking.examples.values()) < set(SENTENCES.values())


def test_validation_alone_sets_the_order(tmp_path, without_paraphrases):
    wrong = {"unranked": (None, 0), "lucky": (2, 0), "chosen": (1, 3)}
    paths = {}
    for name, counts in wrong.items():
        for split, count in zip(("val", "test"), counts, strict=True):
            paths[name, 0, split] = path = tmp_path / f"{name}-{split}.json"
            save_predictions(path, {} if count is None else predict(split, count))
    ranking = score_run(CORPUS, paths, {}, ScoreSettings()).ranking
    assert ranking.order == ["chosen", "lucky", "unranked"]
    assert ranking.find("lucky", "chosen").value == pytest.approx(750)


def test_every_clips_cider_is_kept_and_equals_pycocoevalcaps(tmp_path, without_paraphrases):
    truth = {f"c{n}": [f"w{n} x{n % 7} y{n % 3} z"] for n in range(150)}
    said = {f"c{n}": [f"w{n - n % 2} x{n % 5} y{n % 4}"] for n in range(150)}
    clips = tuple(Clip(c, c, "test", (Caption(text),)) for c, [text] in truth.items())
    save_predictions(path := tmp_path / "t.json", {c: Prediction(*said[c]) for c in said})
    scored = score_run(Corpus(clips, ""), {("a", 0, "test"): path}, {}, ScoreSettings())
    expected = dict(zip(truth, 100 * Cider().compute_score(truth, said)[1], strict=True))
    assert scored.example_cider["test"]["a"] == pytest.approx(expected, abs=1e-4)


def test_example_clips_have_their_own_cider(run):
    assert list(run[0].example_cider["val"]["ablation"].values()) == pytest.approx([0, *[1000] * 3])


def test_predictions_for_other_clips_are_refused(tmp_path):
    save_predictions(tmp_path / "val.json", predict("test"))
    with pytest.raises(VidgraphError, match="not of the clips of val"):
        score_run(CORPUS, {("a", 0, "val"): tmp_path / "val.json"}, {}, ScoreSettings())


def test_the_first_variant_is_shuffled_if_the_preferred_one_was_not_run(
    tmp_path, without_paraphrases, monkeypatch
):
    (tmp_path / "home").write_text("Scoring needs no home or cache that it can write to.")
    for variable in ("HOME", "VIDGRAPH_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    save_predictions(path := tmp_path / "test.json", predict("test"))
    paths = {(variant, 0, "test"): path for variant in ("b", "a")}
    assert score_run(CORPUS, paths, {}, ScoreSettings(), "d-lsg").shuffled_from == "b"


def test_one_video_has_no_shuffled_control_and_no_interval(tmp_path, without_paraphrases):
    corpus = replace(CORPUS, clips=tuple(replace(one, video="v") for one in CORPUS.clips))
    save_predictions(path := tmp_path / "test.json", predict("test"))
    paths = {(variant, 0, "test"): path for variant in ("b", "a")}
    scored = score_run(corpus, paths, {"a": "b"}, ScoreSettings())
    assert "one video" in find([scored], SHUFFLED, 0, "test", "corpus", "CIDEr").reason
    assert not scored.differences


def test_each_caption_of_a_clip_with_timed_boxes_is_a_sentence(tmp_path):
    def caption(box):
        return Caption("a dog", ("a", "dog"), (Box(tuple(box), ("dog",), (1,), time=0.6),))

    captions = (caption(BOX), Caption("no boxes"), caption(OFF))
    Corpus((Clip("c", "c", "val", captions),), "").save(tmp_path / "corpus.json")
    words = [GroundedWord(1, "dog", [OFF, BOX], [0, 1])]
    other = [replace(words[0], boxes=[BOX, OFF])]
    said = Prediction("a dog", [100, 100], [0.25, 0.75], words, [words, [], other])
    save_predictions(tmp_path / "val.json", {"c": said})
    [outcomes] = score_files([tmp_path / "val.json"], [tmp_path / "corpus.json"], "grounding")
    assert [outcome.percent for outcome in outcomes.values()] == [50, 50, 50, 50, 100]


def test_submissions_score_as_the_predictions_that_they_hold(tmp_path, without_paraphrases):
    CORPUS.save(references := tmp_path / "corpus.json")
    write_submission(CORPUS, predict("val", wrong=1), folder := tmp_path / "submission")
    for name, metric in [
        ("dense_captions.json", "ROUGE-L"),
        ("gen/submission_gen.json", "F1_all"),
        ("gt/submission_gt.json", "localization"),
    ]:
        assert score_files([folder / name], [references])[0][metric].percent == pytest.approx(75)
    uploaded = json.loads(zipfile.ZipFile(folder / "gt/submission.zip").read("submission_gt.json"))
    assert (uploaded["eval_mode"], list(uploaded["results"]["val0"])) == ("GT", ["0", "1"])
    assert "external_data" in uploaded


def test_a_model_that_does_not_ground_submits_captions_only(tmp_path):
    write_submission(CORPUS, predict("test", grounds=False), tmp_path / "out")
    assert {f.name for f in (tmp_path / "out").iterdir()} == {
        "captions.json",
        "dense_captions.json",
    }


def test_recall_counts_strong_regions_of_the_boxs_frame(tmp_path):
    class Regions:
        def read(self, clip, name):
            # The dog's box is proposed in the wrong frame, and the first cat's too weakly.
            boxes = [[BOX], [OFF]] if clip == "train0_segment_00" else [[OFF], [BOX]]
            return {
                "boxes": np.array(boxes) / [720, 360, 720, 360],
                "scores": np.full((2, 1), 0.2 if clip == "train0_segment_01" else 0.9),
                "size": np.array([200, 100]),
                "times": np.array([0.25, 0.75]),
            }[name]

    write_recall(replace(CORPUS, box_width=720), Regions(), 0.2, tmp_path / "recall.json")
    assert read_recall(tmp_path / "recall.json") == {
        "train": Recall(4, 50, 50),
        "val": Recall(4, 100, 100),
    }
