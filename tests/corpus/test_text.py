import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidgraph.corpus.object_words import object_words
from vidgraph.corpus.text import caption_words, sentence_of, words_of
from vidgraph.corpus.types import Box, Caption, Clip, Corpus
from vidgraph.corpus.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("text", "words", "sentence"),
    [
        ("A man's T-shirt, 3.5 m!", "a man 's t-shirt 3.5 m", "a man's t-shirt 3.5 m"),
        ("He doesn’t\u2028stop…", "he does n't stop", "he doesn't stop"),
        ("Cafe\u0301 ＯＫ 😀", "café ok", "café ok"),
        ("Собака бежит.", "собака бежит", "собака бежит"),
        ("आदमी दौड़ता है।", "आदमी दौड़ता है", "आदमी दौड़ता है"),
        ("كَلْب يجري؟", "كَلْب يجري", "كَلْب يجري"),
        ("狗在跑，in Tokyo。", "狗 在 跑 in tokyo", "狗在跑 in tokyo"),
        ("หมาวิ่ง", "ห ม า วิ่ ง", "หมาวิ่ง"),
    ],
)
def test_captions_keep_their_letters_and_lose_their_punctuation(text, words, sentence):
    assert words_of(text) == words.split()
    assert sentence_of(words.split()) == sentence


@given(st.lists(st.sampled_from(["Dog", "it's", "can't", "t-shirt", "é", "狗", "3.5", ",", "วิ่"])))
def test_a_sentence_gives_its_words_again(parts):
    words = words_of(" ".join(parts))
    assert words_of(sentence_of(words)) == words


def test_tokens_find_their_words_past_empty_ones_and_punctuation():
    caption = Caption("unused", ("The", "", "girl", "'s", ",", "cat/dog", "."))
    assert caption_words(caption) == (["the", "girl", "'s", "cat", "dog"], {0: 0, 2: 1, 3: 2, 5: 4})


def test_rare_words_are_unknown_and_old_ids_outlast_an_extension():
    vocabulary = Vocabulary().extended([["b", "a", "a"], ["b", "a", "rare"]], min_count=2)
    assert vocabulary.encode(["a", "b", "rare"]) == [4, 5, 3]
    extended = vocabulary.extended([["new"] * 9 + ["b"] * 9], min_count=2)
    assert extended.encode(["a", "b", "new"]) == [4, 5, 6]
    assert len(extended) == 7
    assert extended.decode([1, 6, 4, 2, 5, 0]) == ["new", "a"]


def test_object_words_come_from_training_boxes_and_lemmas():
    def clip(split, word):
        caption = Caption(word, (word,), (Box((0, 0, 9, 9), ("man",), (0,), frame=0),))
        return Clip(word, word, split, (caption,))

    corpus = Corpus((clip("train", "Guy"), clip("val", "chap")), "made up", ("man", "dog"))
    found = object_words(corpus, ["guy", "chap", "men", "dogs", "runs", "<unk>"])
    assert found == {"guy": "man", "men": "man", "dogs": "dog"}
