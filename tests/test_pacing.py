"""When the worker publishes and refreshes, on a clock that the test moves."""

import pytest

from recstore_worker.pacing import Pacing


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def pacing(clock):
    return Pacing(is_eager=False, clock=clock)


def seconds_until_published(pacing, clock, *batch):
    """While such a batch comes every 10 ms."""
    started = clock.now
    while pacing.note_batch(*batch) or pacing.publish_at() > clock.now:
        clock.now += 0.01
    return clock.now - started


@pytest.mark.parametrize(
    ("has_backlog", "more_chunks", "is_live", "seconds"),
    [
        (False, None, True, 0),
        (True, None, True, 0.25),
        (False, True, True, 1),
        (False, True, False, 60),
        (False, False, False, 0),
    ],
    ids=["one event", "a backlog", "events beside a replay", "a replay", "its last chunk"],
)
def test_how_long_publishing_waits(pacing, clock, has_backlog, more_chunks, is_live, seconds):
    waited = seconds_until_published(pacing, clock, has_backlog, more_chunks, is_live)
    assert waited == pytest.approx(seconds, abs=0.011)


def test_a_replay_that_died_is_published_after_two_seconds(pacing, clock):
    pacing.note_batch(False, True, False)
    assert pacing.publish_at() == clock.now + 2


def test_costly_publishing_takes_at_most_a_third_of_a_backlogs_time(pacing, clock):
    pacing.note_published(clock.now - 3)
    assert seconds_until_published(pacing, clock, True, None, True) == pytest.approx(6, abs=0.011)


def test_refreshing_waits_for_a_pause_but_not_for_ever(pacing, clock):
    started = clock.now
    while pacing.note_published(clock.now) or pacing.refresh_at() > clock.now:
        clock.now += 0.01
    assert clock.now - started == pytest.approx(4, abs=0.011)


@pytest.mark.parametrize(("cost", "rest"), [(0.1, 1.2), (3, 16), (12, 0)])
def test_a_round_is_followed_by_a_rest(pacing, clock, cost, rest):
    pacing.note_slice(clock.now - cost, ends_round=True)
    assert max(pacing.refresh_at(), clock.now) == pytest.approx(clock.now + rest)
    assert pacing.refresh_at(is_awaited=True) < clock.now
    pacing.is_eager = True
    assert pacing.refresh_at() < clock.now


def test_a_long_overdue_round_gets_as_much_time_as_publishing(pacing, clock):
    pacing.note_published(clock.now - 0.095)
    pacing.note_slice(clock.now - 5, ends_round=False)
    assert pacing.slices_owed() == 1
    clock.now += 4
    assert pacing.slices_owed() == 10


def test_slices_aim_at_ten_milliseconds(pacing, clock):
    sizes = [pacing.next_slice_size(1000, clock.now - cost) for cost in (0.04, 0.0001, 60)]
    assert sizes == [pytest.approx(250, abs=1), 2064, 8]
