import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.video.numbered import encode, middles, number_of, picture
from tests.video.packing import pack
from vidgraph.errors import VidgraphError
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import Span, span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video, scan_and_sample
from vidgraph.video.stills import frames_at


def sample(path, sampling, run, span=None):
    [(_, arrays)] = sample_video(path, index_video(path), [span or Span(0, 2)], sampling, run)
    return arrays


def runs_of(clip):
    return [[number_of(pixels) for pixels in clip.window(row)] for row in range(clip.step_count)]


def test_a_clip_holds_frames_rows_and_runs_at_their_own_sizes(plain_mp4):
    sampling = SamplingSettings(frames=3, rows_per_second=2, short_side=36)
    clip = SampledClip(sample(plain_mp4, sampling, MotionRun(2, 1, 60)))
    assert [number_of(clip.frame(i)) for i in range(clip.frame_count)] == middles(50, 3)
    assert [number_of(clip.step(i)) for i in range(clip.step_count)] == middles(50, 4)
    assert (clip.frame(0).shape, clip.window(0).shape) == ((36, 72, 3), (2, 60, 120, 3))
    assert clip.size == (96, 48)
    assert clip.times == pytest.approx([1 / 3, 1, 5 / 3])


def test_the_pictures_that_a_scan_keeps_are_not_decoded_again(plain_mp4):
    index, span = index_video(plain_mp4), Span(0, 2)
    how = (SamplingSettings(frames=3, rows_per_second=2, short_side=36), MotionRun(2, 1, 60))
    _, known = scan_and_sample(plain_mp4, index, span, *how)
    [(_, arrays)] = sample_video(Path("gone.mp4"), index, [span], *how, None, known)
    np.testing.assert_equal(arrays, sample(plain_mp4, *how))
    chosen = [np.array([0.1, 1, 1.9])]  # Only the second is a middle.
    [(_, arrays)] = sample_video(plain_mp4, index, [span], *how, chosen, known)
    assert [number_of(SampledClip(arrays).frame(i)) for i in range(3)] == [2, 25, 47]


def test_small_frames_are_not_enlarged_and_rows_are_capped(plain_mp4):
    sampling = SamplingSettings(frames=1, rows_per_second=30, max_rows=5)
    clip = SampledClip(sample(plain_mp4, sampling, MotionRun(1, 1, 16)))
    assert clip.frame(0).shape == (48, 96, 3)
    assert [number_of(clip.step(i)) for i in range(clip.step_count)] == middles(50, 5)


def test_a_run_covers_the_same_time_at_any_frame_rate(tmp_path):
    def run_at(rate):
        path = encode(tmp_path / f"{rate}.mp4", frames=2 * rate, rate=rate)
        return runs_of(SampledClip(sample(path, SamplingSettings(frames=1), MotionRun(3, 6, 48))))

    assert run_at(30) == [[24, 30, 36]]
    assert run_at(60) == [[49, 61, 73]]


def test_overlapping_runs_share_pictures_and_stay_in_their_segment(tmp_path):
    path = encode(tmp_path / "a.mp4", frames=90, rate=30)
    arrays = sample(path, SamplingSettings(frames=3), MotionRun(5, 5, 32), Span(1, 2))
    expected = [[30, 30, 35, 40, 45], [35, 40, 45, 50, 55], [45, 50, 55, 55, 55]]
    assert runs_of(SampledClip(arrays)) == expected
    assert len(arrays["offsets"]) - 1 == 3 + 6  # The frames, which are the rows too, and the runs.


@given(
    st.floats(0, 4000),
    st.floats(0, 300),
    st.integers(1, 30),
    st.integers(1, 64),
    st.integers(1, 16),
)
def test_runs_never_leave_their_span(start, length, rows, frames, stride):
    span = Span(start, start + length)
    times = span.window_times(span.middles(rows), MotionRun(frames, stride, 16))
    assert times.shape == (rows, frames)
    assert span.start <= times.min() and times.max() <= span.end + 1e-9
    assert (np.diff(times) >= 0).all()


def test_stored_times_name_the_sampled_frames(tmp_path):
    path = encode(tmp_path / "a.mp4", frames=300, rate=3)  # The middles lie on frames' starts.
    clip = SampledClip(sample(path, SamplingSettings(frames=30), MotionRun(1, 1, 16), Span(0, 100)))
    assert index_video(path).on_screen(clip.times).tolist() == middles(300, 30)


def test_pictures_are_let_go_as_clips_are_finished(tmp_path):
    path = encode(tmp_path / "long.mp4", frames=500)
    index, spans = index_video(path), [Span(second, second + 1) for second in range(20)]
    clips = sample_video(path, index, spans, SamplingSettings(frames=25), MotionRun(1, 1, 48))
    next(clips)
    tracemalloc.start()
    sizes = [(arrays["jpegs"].nbytes, tracemalloc.get_traced_memory()[0]) for _, arrays in clips]
    tracemalloc.stop()
    assert max(held for _, held in sizes) < sum(stored for stored, _ in sizes) / 2


def test_a_segment_past_the_end_is_clamped_and_one_outside_is_refused(plain_mp4, caplog):
    index, path = index_video(plain_mp4), Path("a.mp4")
    assert span_of(path, index, 1, 2.4) == Span(1, pytest.approx(2))
    assert not caplog.text
    assert span_of(path, index, 1, 60) == Span(1, pytest.approx(2))
    assert "runs to 60 s, but the video ends at 2.00 s" in caplog.text
    with pytest.raises(VidgraphError, match="starts at 3 s, but the video ends at 2.00 s"):
        span_of(path, index, 3, 4)
    with pytest.raises(VidgraphError, match="can't run from 1.5 s to 1 s"):
        span_of(path, index, 1.5, 1)


def test_packed_pictures_come_back_and_equal_ones_are_stored_once():
    one, two, three = map(picture, (1, 2, 3))
    arrays = pack([one, two], steps=[two], windows=[[one, three, three]])
    clip = SampledClip(arrays)
    assert [number_of(clip.frame(1)), number_of(clip.step(0)), *runs_of(clip)] == [2, 2, [1, 3, 3]]
    assert len(arrays["offsets"]) - 1 == 3


def test_stills_come_in_the_order_asked_for(plain_mp4):
    stills = frames_at(plain_mp4, [1.5, 0.1, 1.5, 99], short_side=24)
    assert [number_of(still) for still in stills] == [37, 2, 37, 49]
    assert stills[0].shape == (24, 48, 3)


@pytest.mark.parametrize(("window", "steps"), [(None, 0), (MotionRun(0, 1, 0), 5)])
def test_without_a_window_no_other_picture_is_stored(plain_mp4, window, steps):
    arrays = sample(plain_mp4, SamplingSettings(frames=2, rows_per_second=2.5), window)
    clip = SampledClip(arrays)
    assert [number_of(clip.frame(i)) for i in range(2)] == middles(50, 2)
    assert clip.step_count == steps and len(arrays["offsets"]) - 1 == 2 + steps
