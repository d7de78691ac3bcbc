import gc
import threading
import weakref

import numpy as np
import pytest

import beadtrack


@pytest.fixture(scope="module")
def drifting(movie):
    """600 frames, in which the beads move by more than a region."""
    wide = np.pad(movie, ((0, 0), (0, 0), (0, 60)), constant_values=int(np.median(movie)))
    return np.stack([np.roll(wide[i % 30], i // 10, axis=1) for i in range(600)])


@pytest.mark.parametrize("follow", [True, False])
def test_gives_the_results_of_track(follow, drifting, tables, backend, assert_same):
    tracker = beadtrack.Tracker(tables, backend=backend, follow=follow)
    buffer, pieces = np.empty_like(drifting[0]), []
    for number, frame in enumerate(drifting):
        buffer[:] = frame
        assert tracker.submit(buffer, time_s=number / 8)
        if number % 290 < 7:
            pieces.append(tracker.fetch().results)
    pieces.append(tracker.drain().results)
    expected = beadtrack.track(drifting, tables, backend=backend, follow=follow, fps=8)
    assert_same(np.concatenate(pieces), expected.results)
    assert expected.ok.all() == follow
    assert tracker.pending == len(tracker.drain()) == 0


@pytest.mark.parametrize("follow", [True, False])
def test_one_thread_submits_and_another_fetches(follow, drifting, tables, backend, assert_same):
    tracker = beadtrack.Tracker(tables, backend=backend, follow=follow)
    pinned = tracker.allocate(drifting.shape, drifting.dtype)
    pinned[:] = drifting
    camera = threading.Thread(target=lambda: [tracker.submit(frame, copy=False) for frame in pinned])
    camera.start()
    pieces = []
    while sum(map(len, pieces)) < len(drifting):
        pieces.append(tracker.fetch(timeout_s=60).results)
        assert len(pieces[-1]) > 0
    camera.join()
    assert_same(np.concatenate(pieces), beadtrack.track(pinned, tables, backend=backend, follow=follow).results)


def test_borrowed_frames_live_just_long_enough(movie, tables):
    tracker = beadtrack.Tracker(tables, follow=False)
    frames = [frame.copy() for frame in movie]
    alive = [weakref.ref(frame) for frame in frames]
    while frames:
        tracker.submit(frames.pop(0), copy=False)
    np.testing.assert_array_equal(tracker.drain().xyz, beadtrack.track(movie, tables, follow=False).xyz)
    assert not any(reference() is not None for reference in alive)
    for frame in movie:
        tracker.submit(frame.copy(), copy=False)
    memory = tracker.allocate((4, 4), "u2")
    del tracker
    gc.collect()
    memory[:] = 7
    assert memory.sum() == 7 * 16


def test_a_busy_tracker_can_leave_frames_out(movie, tables):
    tracker = beadtrack.Tracker(tables, beads=[(32, 32)] * 300, table_of=0, backend="reference", threads=1)
    taken = []
    for number in range(10_000):
        if not tracker.submit(movie[0], number=number, copy=False, timeout_s=0):
            break
        taken.append(number)
    assert len(taken) < 10_000
    tracker.submit(movie[0], number=20_000)
    tracker.submit(movie[0])
    assert tracker.drain().frame.tolist() == [*taken, 20_000, 20_001]


def test_a_bad_frame_leaves_it_working(movie, tables):
    tracker = beadtrack.Tracker(tables)
    assert len(tracker.fetch(timeout_s=0.01)) == 0
    with pytest.raises(beadtrack.Error, match="outside"):
        tracker.submit(movie[0, :20, :20])
    tracker.submit(movie[0])
    for bad in (movie[0, 1:], movie[0].astype("u2"), movie, movie[0, :0]):
        with pytest.raises(beadtrack.Error):
            tracker.submit(bad)
    tracker.submit(movie[1])
    np.testing.assert_array_equal(tracker.drain().xyz, beadtrack.track(movie[:2], tables).xyz)


def test_unfetched_results_are_bounded_and_none_is_lost(movie, tables):
    tracker = beadtrack.Tracker(tables, capacity_results=20)
    with pytest.raises(beadtrack.Error, match="capacity_results=20"):
        for frame in movie:
            tracker.submit(frame)
    accepted_count = tracker.pending
    assert 10 <= accepted_count <= 10 + 2 * 4  # with those that were in flight
    assert not tracker.submit(movie[0], timeout_s=0.01)
    assert len(tracker.drain()) == accepted_count
    assert tracker.submit(movie[0])
