"""`score` takes a model's answer, and not what its chat template put around it."""

import json

import pytest

from vidgraph.metrics.prediction_files import read_predictions

ANSWER = "A kite flies."


def captions_of(path, texts):
    path.write_text(json.dumps(dict(enumerate(texts))))
    return [one.caption for one in read_predictions(path).captions]


@pytest.mark.parametrize(
    "template",
    [
        "User: Say what happens.\nAssistant: {}",
        "USER: <video>\nSay what happens. ASSISTANT: {}</s>",
        "A chat between a user and an assistant. USER: Say it. ASSISTANT: {}",
        "<s>[INST] Say what happens. [/INST] {}",
        "system\nYou are a helpful assistant.\nuser\nSay what happens.\nassistant\n{}",
        "user\n\nSay what happens.assistant\n\n{}",
        "user\nSay what happens.\nmodel\n{}",
        "<|im_start|>user\nSay it.<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>",
        "### Instruction:\nSay it.\n\n### Response:\n{}",
        "Question: what happens? Answer: {}",
        "<think>" + "Is it a bird? " * 200 + "</think>\n<answer>{}</answer>",
        "<start> {} <end><pad><pad>",
        "user \n\nSay what happens.assistant \n{}",
        "user\r\nSay what happens.\r\nassistant\r\n{}",
        "<｜User｜>Say it.<｜Assistant｜>{}<｜end▁of▁sentence｜>",
        "<|USER_TOKEN|>Say it.<|END_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>{}",
        "Human: Say it.\nAI: {}\nHuman: Why?",
        "Q: What happens?\nA: {}",
        "<reasoning>A bird?</reasoning><answer>{}</answer> I am sure.",
        "<CAPTION>{}</CAPTION>",
        "**Caption:** {}",
        "startseq {} endseq",
        "```text\n**{}**\n```",
        '```json\n{{\n  "caption": "{}"\n}}\n```',
    ],
)
def test_markup_is_removed_and_quoted(tmp_path, caplog, template):
    assert captions_of(tmp_path / "a.json", [template.format(ANSWER)]) == [ANSWER]
    assert repr(template[:3])[1:-1] in caplog.text.partition('"0": ')[2]


def test_captions_that_only_resemble_markup_stay(tmp_path, caplog):
    texts = ["A shop assistant: she smiles.", "a <unk> runs", "User interface of a model", "a < b"]
    assert captions_of(tmp_path / "a.json", texts) == texts and "markup" not in caplog.text


def test_reasoning_without_an_answer_is_an_empty_caption(tmp_path):
    assert captions_of(tmp_path / "a.json", ["<think>It may be a"]) == [""]


def test_a_prompt_echoed_without_markup_is_quoted(tmp_path, caplog):
    captions_of(tmp_path / "a.json", [f"Describe the video. {text}" for text in ("A dog", "A cat")])
    assert "start with 'Describe the video.'" in caplog.text
