import pytest

from tests.models.vlm.conftest import CPU
from vidgraph.models.card import ModelCard
from vidgraph.models.families import build_recipe
from vidgraph.models.settings import DecodeSettings
from vidgraph.models.vlm.model import Pretrained
from vidgraph.models.vlm.sentences import has_enough, sentence_count, whole_sentences


@pytest.mark.parametrize(
    "first",
    [
        "A man walks.",
        "Mr. Smith lifts 2.5 kg in the U.S. Open.",
        'A sign reads "Stop. Go home."',
        "A sign says 'Stop! Don't go' on a wall.",
        "Prof. Smith's class meets Gov. Brown on Jan. 5.",
        "Eine Feier am 3. Oktober in Berlin.",
        "The boys' '80s band has a 15\" drum.",
        "Is it a cat?",
        "He eats apples, pears etc. and leaves!",
        "猫が走る。",
        "एक आदमी चलता है।",
    ],
)
def test_a_caption_stops_after_its_first_whole_sentence(first):
    assert whole_sentences(f" {first} Then he", 1, finished=False) == first
    assert (sentence_count(first), sentence_count(f"{first} Then he")) == (1, 2)


def test_a_loop_is_stopped_at_its_first_repeat_which_is_dropped():
    assert not has_enough("A barn. It is red. A barn", None)
    assert has_enough(looping := "A barn. It is red. A barn.", None)
    assert whole_sentences(looping, None, finished=False) == "A barn. It is red."


def test_an_answer_that_was_cut_off_loses_only_its_unfinished_sentence():
    assert whole_sentences("One. Two! And thr", None, finished=False) == "One. Two!"
    assert whole_sentences("One. Two! no stop", None, finished=True) == "One. Two! no stop"
    assert whole_sentences("a man and a man and a", 1, finished=False) is None


@pytest.mark.parametrize(
    ("second", "caption"), [("A dog runs. It", "A dog runs."), ("a dog and", "a dog and…")]
)
def test_a_sentence_that_goes_in_circles_is_written_again(
    smol, monkeypatch, caplog, second, caption
):
    model = Pretrained(ModelCard(build_recipe({"family": "vlm-zero-shot"}), 0), smol.folder)

    def generate(clips, copies, no_repeat_ngram_size, **_):
        return [model.text.answer(second if no_repeat_ngram_size else "a a a a")[:-1]]

    monkeypatch.setattr(model, "_generate", generate)
    clips = model.collate_clips(smol.data.stores, ["clip0"], CPU)
    assert model.generate_captions(clips, DecodeSettings(1)) == [caption]
    assert ("no end" in caplog.text) == caption.endswith("…")
