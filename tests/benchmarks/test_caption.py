import sys

import pytest

from benchmarks import caption
from benchmarks.caption import Side, Usage, compare, run_together
from vidgraph.errors import VidgraphError


def test_a_further_clip_is_what_the_long_job_adds_to_the_short_one(monkeypatch):
    jobs = iter([(50,), (4, 8), (12, 32)])
    said = [["a.mp4: A dog.", "b.mp4: A cat.", "c.mp4: A cow."], ["A dog.", "A rat.", "A cow."]]
    monkeypatch.setattr(
        caption, "run_together", lambda *_: [*map(Usage, next(jobs), (100, 300), said)]
    )
    result = compare(None, None, ["a", "b", "c"])
    assert (result.ours, result.baseline, result.ratio) == (4, 12, 3)
    assert list(result.notes.values()) == [4, 8, "2 of 3"]


@pytest.mark.skipif(sys.platform != "linux", reason="pins a process to a core")
def test_each_side_is_charged_its_own_memory_and_a_failure_is_shown(tmp_path):
    def side(code):
        return Side([sys.executable, "-c", code], tmp_path)

    small, large = run_together([side("print('hi')"), side("b'x' * 100_000_000")], [])
    assert small.peak_mb < 50 and 100 < large.peak_mb < 150 and small.lines == ["hi"]
    with pytest.raises(VidgraphError, match="no model"):
        run_together([side("raise SystemExit('no model')")], [])
