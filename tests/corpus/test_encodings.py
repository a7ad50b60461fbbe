from pathlib import Path

import pytest

from vidgraph.errors import VidgraphError
from vidgraph.io.text import decode

PATH = Path("captions.csv")
WESTERN = ["é", "café", "créée", "ÀÉÎ", "«oui»", "5 °C ± 2 ½", "a £5 note", "hyvää päivää"]
WESTERN += ["„ja, groß“", "ação não", "el niño ¿qué?", "eine Geschwindigkeitsüberschreitung"]
PLAIN_ROWS = "bQJQGoJF7_k_145_153,a man is walking\n" * 2000
LAYOUTS = [
    "a,@",
    "video,caption\na,@\n",
    '[{"video": "a", "caption": "@"}]',
    "a,@\n" * 200,
    f"{PLAIN_ROWS}a,@\n{PLAIN_ROWS * 2}",
]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_western_text_is_read_whatever_its_length(encoding):
    for text in (layout.replace("@", caption) for layout in LAYOUTS for caption in WESTERN):
        assert decode(text.encode(encoding), PATH) == text


def test_one_accent_in_a_large_file_is_read_and_the_guess_is_told(caplog):
    text = f"{PLAIN_ROWS * 200}a,a café\n"
    assert decode(text.encode("cp1252"), PATH) == text
    assert "captions.csv is read as Windows-1252, so line 400001 holds 'é'" in caplog.text


@pytest.mark.parametrize(
    ("caption", "encoding"),
    [
        ("собака бежит", "cp1251"),
        ("mały pies", "cp1250"),
        ("ένας σκύλος τρέχει", "cp1253"),
        ("رجل يعزف على الغيتار", "cp1256"),
        ("犬が走っている", "shift_jis"),
        ("一只狗在跑", "gbk"),
        ("개가 달린다", "cp949"),
    ],
)
def test_another_code_page_is_refused_even_on_one_line_of_many(caption, encoding):
    for layout in LAYOUTS:
        with pytest.raises(VidgraphError, match="captions.csv, line .*Save it as UTF-8"):
            decode(layout.replace("@", caption).encode(encoding), PATH)
