"""Several decoding processes give what one gives, and hold little."""

import os
import signal
from contextlib import closing
from itertools import count
from pathlib import Path
from threading import Barrier

import psutil

from tests.video import jobs
from vidgraph.errors import VidgraphError
from vidgraph.video.pool import read_videos

VIDEO = Path("clip.mp4")


def test_videos_are_read_at_once_and_come_in_order_with_few_taken_ahead():
    together, videos = Barrier(3, timeout=60), count()

    def read(decoder, video):
        if video < 3:
            together.wait()
        yield from [(video, part) for part in range(4)]

    with closing(read_videos(read, videos, 3, 60)) as parts:
        assert [next(parts) for _ in range(40)] == [(v, p) for v in range(10) for p in range(4)]
    assert next(videos) <= 13


def test_a_killed_decoder_costs_its_video_alone_and_a_hung_one_ends_with_the_reader():
    started, all_hang = [], Barrier(2, timeout=60)

    def read(decoder, video):
        try:
            if video == "sound":
                yield bool(decoder.call(jobs.process_id, VIDEO))
                return
            stream = decoder.stream(jobs.announce_and_hang, VIDEO)
            started.append(process := next(stream))
            if video == "killed":
                os.kill(process, signal.SIGKILL)
            else:
                all_hang.wait()
            next(stream)
        except VidgraphError as error:
            yield str(error)

    with closing(read_videos(read, ["killed", "sound", "sound", "hung"], 2, 600)) as parts:
        assert next(parts).startswith("clip.mp4: the decoder crashed on it")
        assert [next(parts), next(parts)] == [True, True]
        all_hang.wait()
    assert len(started) == 2 and not any(map(psutil.pid_exists, started))
