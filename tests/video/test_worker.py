import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.video import jobs
from vidgraph.errors import VidgraphError
from vidgraph.video.worker import DecoderProcess

ROOT = Path(__file__).parents[2]
VIDEO = Path("clip.mp4")


def test_one_process_serves_many_videos_and_ends_with_the_block():
    with DecoderProcess() as decoder:
        first = decoder.call(jobs.process_id, VIDEO)
        with pytest.raises(VidgraphError, match="no such file"):
            decoder.call(jobs.index_unless_named, VIDEO)
        assert decoder.call(jobs.process_id, VIDEO) == first != psutil.Process().pid
    assert not psutil.pid_exists(first)


def test_a_hung_decoder_is_killed():
    with DecoderProcess() as decoder:
        hung = decoder.call(jobs.process_id, VIDEO)
        decoder.timeout = 0.2
        with pytest.raises(VidgraphError, match="clip.mp4: the decoder made no progress for 0.2 s"):
            decoder.call(jobs.hang, VIDEO)
        assert not psutil.pid_exists(hung)


def test_an_interrupt_between_two_jobs_ends_the_next():
    with DecoderProcess() as decoder:
        decoder.interrupt()
        with pytest.raises(VidgraphError, match="clip.mp4: decoding was interrupted"):
            decoder.call(jobs.process_id, VIDEO)


def test_the_time_limit_is_on_progress_and_not_on_the_whole_job():
    with DecoderProcess(timeout=1.5) as decoder:
        assert decoder.call(jobs.work_slowly, VIDEO, 2) == "done"


def test_an_abandoned_stream_does_not_leak_into_the_next_job():
    with DecoderProcess() as decoder:
        stream = decoder.stream(jobs.announce_and_hang, VIDEO)
        first = next(stream)
        stream.close()
        assert decoder.call(jobs.process_id, VIDEO) != first


def test_the_decoder_follows_a_hand_made_path_and_dies_with_its_parent(tmp_path):
    script = tmp_path / "launcher.py"  # With no `__main__` guard, as in a user's script.
    script.write_text(
        f"import sys; sys.path[:0] = {[str(ROOT / 'src'), str(ROOT)]}\n"
        "from tests.video.jobs import announce_and_hang\n"
        "from vidgraph.video.worker import DecoderProcess\n"
        "for pid in DecoderProcess(600).stream(announce_and_hang, 'clip.mp4'):\n"
        "    print(pid, flush=True)\n"
    )
    with subprocess.Popen([sys.executable, "-I", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(300):
        _, alive = psutil.wait_procs([child], timeout=0.1)
        if not alive or child.status() == psutil.STATUS_ZOMBIE:
            return
    child.kill()
    pytest.fail("the decoder outlived its parent")
