"""A served model is a row of the ranking, and is asked for each clip once."""

import json

import pytest

from tests.captioning.mock_server import MockServer, completion, error
from tests.captioning.scripted import film
from tests.workflow.projects import vidgraph

pytestmark = pytest.mark.workflow
CLIPS = {"red": "train", "lime": "val", "blue": "val", "navy": "test", "maroon": "test"}
CONFIG = """
datasets: [own]
data: {{kind: table}}
run: []
shards: 1
scores: {{resamples: 20}}
variants:
  big: {{server: "{url}", frames: 3}}
"""


def test_a_served_model_is_ranked_and_a_rerun_asks_only_for_the_refused_clip(tmp_path):
    def filtered(request):
        return error(400, "Blocked") if request.colour == "red" else completion(request)

    def captions(split):
        clips = json.loads((tmp_path / f"results/own/served/big/{split}.json").read_text())["clips"]
        return {clip: said["caption"] for clip, said in clips.items()}

    (tmp_path / "videos").mkdir()
    for colour in CLIPS:
        film(tmp_path / f"videos/{colour}.mp4", (colour, 1))
    rows = [f"{colour},a {colour} ball,{split}" for colour, split in CLIPS.items()]
    (tmp_path / "captions.csv").write_text("\n".join(["video,caption,split", *rows]))
    key = {"VIDGRAPH_API_KEY": "sk-very-secret"}
    with MockServer(filtered) as server:
        (tmp_path / "config.yaml").write_text(CONFIG.format(url=server.url))
        done = vidgraph(tmp_path, "run", "results/tables/ranking.md", env=key)
        assert "1 of 4 clips got no caption, and score 0: maroon" in done.stderr
        assert captions("val") == {"lime": "A green ball.", "blue": "A blue ball."}
        assert captions("test") == {"navy": "A blue ball.", "maroon": ""}
        table = (tmp_path / "results/tables/ranking.md").read_text()
        assert "| big" in table and "big has no caption for 1 of 2 test clips" in table
        assert [len(request.images) for request in server.asked] == [3] * 4
        assert server.asked[0].headers["Authorization"] == "Bearer sk-very-secret"

        server.answer, server.requests = completion, []
        (tmp_path / "results/own/served/big/test.json").unlink()
        vidgraph(tmp_path, "run", "results/own/served/big/test.json", env=key)
    assert len(server.asked) == 1 and captions("test")["maroon"] == "A red ball."
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"very-secret" in f.read_bytes()]
