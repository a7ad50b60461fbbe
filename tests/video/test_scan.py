import json
import tracemalloc
from itertools import pairwise

import cv2
import numpy as np
import pytest

from tests.video.footage import RATE, dissolve, plain, saved, scan_of, shot, still, with_ball
from tests.video.numbered import remux
from tools.score_scan import MOVES, score_transitions, write_video
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format
from vidgraph.video.index import Span
from vidgraph.video.scan import flags, record
from vidgraph.video.scan.camera import camera_move, possible_moves
from vidgraph.video.scan.choice import frame_count, frame_times
from vidgraph.video.scan.flags import Originals, flags_of
from vidgraph.video.scan.frame import SmallFrame
from vidgraph.video.scan.measure import measure
from vidgraph.video.scan.record import STEP, Scan
from vidgraph.video.scan.segments import shots, split_at_pauses


@pytest.fixture
def scanned(tmp_path):
    return lambda *parts, rate=RATE: scan_of(saved(tmp_path / "a.mp4", *parts, rate=rate))


def boundaries(scan):
    return [one.start for one in shots(scan)[1:]]


def whole(scan):
    return Span(0, scan.end)


def behind_bars(frames):
    frames = frames.copy()
    frames[:, :, :40] = frames[:, :, -40:] = 0
    return frames


def noisy(frames, sigma=6):
    return frames + sigma * np.random.default_rng(0).standard_normal(frames.shape, np.float32)


@pytest.mark.parametrize("spoil", [np.asarray, behind_bars, lambda frames: frames / 5])
def test_a_cut_is_the_first_frame_of_its_shot_however_short(scanned, spoil):
    film = np.concatenate([shot(1, 2), shot(2, 0.4), shot(3, 1), still(4, 0.2)])
    assert boundaries(scanned(spoil(film))) == pytest.approx([2, 2.4, 3.4])


@pytest.mark.parametrize("gains", [[150], [160, 90, 40], [-255]])
def test_a_flash_is_no_cut_and_is_not_shown(scanned, gains):
    film = shot(1, 2, rate=25)
    film[25 : 25 + len(gains)] += np.reshape(gains, (-1, 1, 1, 1))
    scan = scanned(film, rate=25)
    [time] = frame_times(scan, whole(scan), 1)
    assert not boundaries(scan) and camera_move(scan, whole(scan)) == "pan right"
    assert 0.8 < time < 1 or 1 + len(gains) / 25 <= time < 1.2


def test_every_slide_of_a_quick_slide_show_is_a_shot(scanned):
    scan = scanned(*(still(seed, 0.5) for seed in range(4)))
    assert boundaries(scan) == pytest.approx([0.5, 1, 1.5])


def test_repeated_frames_of_a_fast_pan_are_no_cuts(scanned):
    assert not boundaries(scanned(shot(1, 2, speed=0.45).repeat(3, axis=0), rate=30))


def test_a_cut_between_two_fast_moves_is_found(scanned):
    one, other = (2 * shot(seed, 0.8, speed=0.2) - 128 for seed in (1, 2))
    assert boundaries(scanned(one, other)) == pytest.approx([0.8])


def test_a_change_of_light_is_no_dissolve(scanned):
    assert not boundaries(scanned(dissolve(still(1, 2), still(1, 2) / 3, 1)))


@pytest.mark.parametrize("seconds", [0.4, 1.5, 4])
def test_shots_meet_in_the_middle_of_a_dissolve_which_is_not_shown(scanned, seconds):
    scan = scanned(dissolve(shot(1, 1 + seconds, speed=0.01), still(2, 2 + seconds), seconds))
    assert boundaries(scan) == pytest.approx([1 + seconds / 2], abs=0.25)
    for span in (whole(scan), *shots(scan)):
        assert all(abs(t - 1 - seconds / 2) > 0.45 * seconds for t in frame_times(scan, span, 3))
    assert flags_of(scan, shots(scan)) == [(), ("frozen",)]


def test_a_fireball_that_fills_the_picture_is_no_wipe(shared):
    assert not len(scan_of(shared / "data/msvd/videos/1Sp2__RCT0c_11_15.avi").dissolves)


def test_a_wipe_parts_two_shots(scanned):
    film = still(1, 3)
    for number, frame in enumerate(still(2, 2)):
        film[10 + number, :, : 16 * number] = frame[:, : 16 * number]
    assert boundaries(scanned(film)) == pytest.approx([1.5], abs=0.2)


def test_a_fade_through_black_is_one_boundary_and_those_at_the_ends_are_none(scanned):
    one, other = (
        dissolve(dissolve(plain(0, 0.7), shot(seed, 3), 0.6), plain(0, 0.7), 0.6) for seed in (1, 2)
    )
    assert boundaries(scanned(one, other)) == pytest.approx([3.2], abs=0.2)


@pytest.mark.parametrize("way", [1, -1])
def test_a_shot_between_a_fade_and_a_cut_is_no_part_of_the_fade(scanned, way):
    faded = dissolve(plain(0, 1.5), 0.6 * still(1, 2.5), 0.5)
    scan = scanned(np.concatenate([faded, 0.6 * still(1, 2) + 0.2 * still(2, 2)])[::way])
    assert sorted(boundaries(scan), reverse=way < 0) == pytest.approx(
        [1.25, 3.5] if way > 0 else [4.25, 2], abs=0.2
    )


def test_black_that_lasts_is_a_blank_shot_between_its_fades(scanned):
    scan = scanned(dissolve(dissolve(shot(1, 2), plain(0, 4), 1), shot(2, 2), 1))
    assert boundaries(scan) == pytest.approx([1.5, 4.5], abs=0.2)
    assert flags_of(scan, shots(scan)) == [(), ("blank",), ()]
    assert all(not 1.1 < time < 4.9 for time in frame_times(scan, whole(scan), 2))


def title_card():
    frames = plain(0, 1).astype(np.uint8)
    for frame in frames:
        cv2.putText(frame, "Fin", (70, 50), cv2.FONT_HERSHEY_PLAIN, 0.6, (90, 90, 90))
    return frames


@pytest.mark.parametrize(
    ("make", "flags"),
    [
        (lambda: plain(0, 1), ("blank",)),
        (lambda: noisy(plain((0, 0, 200), 1), 4), ("blank",)),
        (lambda: shot(1, 2, speed=0.1) / 12, ()),
        (title_card, ("frozen",)),
        (lambda: noisy(still(1, 2), 1), ("frozen",)),
        (lambda: with_ball(still(1, 3), lambda time: time > 2.7), ()),
        (lambda: still(1, 0.1), ()),
    ],
    ids=["black", "blue", "night", "title", "still", "late move", "one frame"],
)
def test_only_one_colour_is_blank_and_only_one_picture_frozen(scanned, make, flags):
    scan = scanned(make())
    assert flags_of(scan, [whole(scan)]) == [flags]


@pytest.mark.parametrize("crf", [20, 26])
def test_a_still_that_the_encoder_refines_after_a_cut_is_frozen(tmp_path, crf):
    detail = np.random.default_rng(0).normal(0, 40, (48, 80, 3)).repeat(2, 0).repeat(2, 1)
    film = np.concatenate([shot(1, 1), still(2, 2) + detail])
    scan = scan_of(write_video(tmp_path / "a.mp4", film, RATE, crf))
    assert flags_of(scan, shots(scan)) == [(), ("frozen",)]


def test_times_that_were_rounded_take_in_no_frame_of_the_next_shot(scanned):
    scan = scanned(plain(0, 2), still(1, 3), shot(2, 1), rate=30)
    spans = [Span(round(one.start, 3), round(one.end, 3)) for one in shots(scan)]
    assert flags_of(scan, spans) == [("blank",), ("frozen",), ()]


def test_a_re_encoded_repeat_is_a_duplicate_but_another_take_is_not(scanned):
    take, other_take = np.split(with_ball(still(1, 3)), 2)
    copy = np.stack([cv2.resize(cv2.resize(one, (120, 72)), (160, 96)) for one in noisy(take, 3)])
    scan = scanned(take, shot(2, 1), other_take, shot(3, 1), copy + 2, shot(2, 1)[::-1])
    assert flags_of(scan, shots(scan)) == [(), (), (), (), ("duplicate",), ()]


def test_a_shot_is_found_again_in_another_video(scanned):
    take, other_take = np.split(with_ball(still(1, 3)), 2)
    films = {"a": (shot(2, 1), take), "b": (noisy(take, 3) + 2, shot(3, 1), other_take)}
    originals, repeats = Originals(), []
    for name, parts in films.items():
        scan = scanned(*parts)
        repeats += [originals.find_or_add(name, scan, span) for span in shots(scan)]
    found = [one and (one.video, one.span.start) for one in repeats]
    assert found == [None, None, ("a", 1), None, None]


def test_copies_are_found_among_many_pictures_with_few_comparisons(monkeypatch):
    random, compared, same = np.random.default_rng(0), [], flags._same
    monkeypatch.setattr(flags, "_same", lambda *pair: compared.append(1) or same(*pair))
    steps = np.zeros((400, 1), STEP)
    steps["thumbnail"] = random.integers(40, 200, (400, 1, 4, 4)).repeat(4, 2).repeat(4, 3)
    steps["colour"] = 120
    copies = steps.copy()
    copies["thumbnail"] += random.integers(0, 4, copies["thumbnail"].shape, np.uint8)
    copies["colour"] += random.integers(0, 7, copies["colour"].shape, np.uint8)
    originals, none = Originals(), np.zeros((0, 2))
    found = [
        originals.find_or_add(str(number), Scan(own, np.zeros(0), none, none, 1), Span(0, 1))
        for number, own in enumerate([*steps, *copies])
    ]
    assert [one and one.video for one in found] == [None] * 400 + [*map(str, range(400))]
    assert len(compared) < 800


@pytest.mark.parametrize("move", MOVES)
def test_the_cameras_move_is_told_from_its_subjects(scanned, move):
    for speed, spoil in ((0.04, noisy), (0.3, behind_bars)):
        scan = scanned(spoil(with_ball(shot(1, 1.5, move, speed))))
        assert camera_move(scan, whole(scan)) == move


def test_a_camera_that_goes_there_and_back_is_moving(scanned):
    scan = scanned(there := shot(1, 1, speed=0.2), there[::-1])
    spans = (Span(0, 1), Span(1, 2), whole(scan))
    assert [camera_move(scan, span) for span in spans] == ["pan right", "pan left", "moving"]
    assert possible_moves(scan, whole(scan)) == {"pan left", "pan right"}


def test_a_ball_on_a_plain_ground_does_not_move_the_camera(scanned):
    scan = scanned(with_ball(plain(0, 1)))
    assert camera_move(scan, whole(scan)) == "static"


def test_the_move_of_a_rotated_video_is_as_displayed(tmp_path):
    stored = saved(tmp_path / "a.mp4", shot(1, 1, "pan right", 0.2))
    turned = remux(stored, tmp_path / "b.mp4", before="-display_rotation 90")  # Anticlockwise.
    assert camera_move(scan_of(turned), Span(0, 1)) == "tilt up"


def test_a_long_shot_is_split_where_its_action_pauses(scanned):
    scan = scanned(with_ball(still(1, 14), lambda time: not (3 < time < 4 or 9 < time < 10)))
    parts = split_at_pauses(scan, whole(scan), 7)
    assert [part.start for part in parts] == pytest.approx([0, 3.5, 9.5], abs=0.3)
    parts = split_at_pauses(scan, whole(scan), 2)
    assert all(0.4 <= part.end - part.start <= 2.001 for part in parts)
    assert all(one.end == other.start for one, other in pairwise(parts))


def test_brief_action_is_shown_and_steady_action_keeps_the_middles(scanned):
    scan = scanned(with_ball(still(1, 8), lambda time: 4.2 < time < 4.9))
    first, second = frame_times(scan, whole(scan), 2)
    assert first == 2 and 4.2 < second < 4.9
    scan = scanned(with_ball(still(1, 4)))
    assert frame_times(scan, whole(scan), 2).tolist() == [1, 3]


def test_a_minute_needs_more_frames_and_a_still_one(scanned):
    scan = scanned(shot(1, 60, speed=0.01, rate=1), still(2, 0.5), rate=1)
    spans = (Span(0, 10), Span(0, 60), Span(61, 65))
    assert [frame_count(scan, span, 2) for span in spans] == [2, 4, 1]


def test_memory_holds_no_more_frames_for_a_longer_video():
    def peak(count):
        tracemalloc.start()
        measure((SmallFrame(n / 25, picture.copy()) for n in range(count)), count / 25)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    [picture] = still(1, 0.1).astype(np.uint8)
    assert peak(400) - peak(100) < 10 * picture.nbytes


def test_a_stored_scan_reads_back_and_a_newer_one_is_refused(scanned, tmp_path, monkeypatch):
    scan = scanned(dissolve(shot(1, 2), shot(2, 2), 1), plain(0, 1))
    scan.save(file := tmp_path / "scan.npz")
    loaded = Scan.load(file)
    assert shots(loaded) == shots(scan) and loaded.steps.tobytes() == scan.steps.tobytes()
    monkeypatch.setattr(record, "SCAN_FORMAT", Format("scan", 0))
    with pytest.raises(VidgraphError, match="Upgrade"):
        Scan.load(file)


@pytest.mark.parametrize(
    ("kind", "cuts"),
    [("cuts-behind-bars", [2, 4]), ("cuts-in-dim-footage", [2, 4]), ("camera-flash", [])],
)
def test_awkward_films_get_their_cuts(shared, kind, cuts):
    assert boundaries(scan_of(shared / "inputs" / kind / "a.mp4")) == cuts


def test_most_transitions_of_a_real_film_are_found(shared):
    labels = json.loads((shared / "data/shots/ngc.json").read_text())
    counts = score_transitions(scan_of(shared / "data/shots/ngc.mp4"), labels)
    for found, labelled, right, boundaries in counts.values():
        assert found >= 0.7 * labelled and right >= 0.9 * boundaries
