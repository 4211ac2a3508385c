"""Several workers on one namespace, and refreshing that follows activity."""

import random
import signal
import sys
from pathlib import Path

import pytest
from rq import Worker

from recstore.operations.backup import back_up, restore
from recstore.store.formats.journal import Line
from recstore_worker import activity, refresh
from recstore_worker.follower import Follower
from recstore_worker.loop import Loop
from recstore_worker.shares import ask_round
from scripts.harness import eventually
from tests.conftest import Store, assert_verified, everything_in
from tests.generated import crowd
from tests.test_recovery import turn_until

IMPATIENT = """
from recstore.cli import main
from recstore_worker import follower
follower._NOTICED_SECONDS = follower._RETRY_SECONDS = 0.5
main()
"""


@pytest.fixture
def loaded(start):
    store = Store(start.server(), "default")
    store.push_many(crowd(0, 12_000, 1500, 600, is_plain=True))
    store.stand_in()
    return store


def wave(store, seed, count=50):
    rng = random.Random(seed)
    pairs = ((rng.randrange(1600), rng.randrange(620)) for _ in range(count))
    return store.push_many({"user": f"u{user}", "item": f"i{item}"} for user, item in pairs)


def test_workers_share_rounds_through_pauses_kills_and_erasures(loaded, start):
    url, program = loaded.server.url, (sys.executable, "-c", IMPATIENT)
    holder = start.worker(url, program=program)
    holder.await_log("ready")
    cold, *warm = (start.worker(url, program=program, is_cold=not n) for n in range(3))
    eventually(lambda: sum(each.is_warm for each in loaded.stream.state().workers) == 2)

    def jobs():
        return {each.pid: each.successful_job_count for each in Worker.all(loaded.redis)}

    def have_all_worked():
        loaded.wait(wave(loaded, next(seeds)))
        loaded.wait()
        shares = [each.get("share", 0) for each in loaded.status()["workers"]]
        have_jobs = all(jobs()[each.child.pid] for each in (holder, *warm))
        return have_jobs and sum(map(bool, shares)) == 3 and shares

    seeds = iter(range(10, 10_000))
    assert sum(eventually(have_all_worked)) == pytest.approx(1, abs=0.01)
    assert_verified(loaded)
    assert not jobs()[cold.child.pid]
    assert "warm" in loaded.cli("status").stdout

    def loads():
        return sum(each.log.read_text().count("loading afresh") for each in warm)

    loads_so_far = loads()
    warm[0].child.send_signal(signal.SIGSTOP)
    loaded.wait(loaded.push("private-id", "i1"))
    assert b"private-id" in b"".join(loaded.redis.hvals(loaded.keys.journal))
    loaded.set_item("i2", tags=["new"], hidden=True)
    loaded.merge_user("u1", "u2")
    loaded.delete_item("i3")
    loaded.wait(wave(loaded, 1))
    loaded.wait(loaded.forget_user("private-id"))
    assert b"private-id" not in everything_in(loaded.redis)
    loaded.wait()
    warm[0].child.send_signal(signal.SIGCONT)
    loaded.configure({"neighbours": 20})
    loaded.wait(wave(loaded, 2))
    assert_verified(loaded)

    assert loads() <= loads_so_far + 1  # the paused one may have lost its place in the journal
    holder.stop(signal.SIGKILL)
    loaded.wait(wave(loaded, 3))
    assert any(each.holds(loaded.stream.state().holder) for each in warm)
    assert_verified(loaded)
    assert not any("Traceback" in each.log.read_text() for each in (holder, *warm))


@pytest.fixture
def by_hand(loaded, monkeypatch):
    """A holder and a standby that move only when the test says so."""
    monkeypatch.setattr("recstore_worker.follower._NOTICED_SECONDS", 0)
    monkeypatch.setattr("recstore_worker.shares._PATIENCE_SECONDS", 1)
    monkeypatch.setattr(Loop, "_offer_jobs", lambda *_: True)
    follower = Follower(loaded.stream, "standby")
    follower.keep_up(loaded.stream.state().journal, lambda: True)
    with Loop(loaded.server.url, ["default"]) as loop:
        loop.turn(0)
        namespace = loop._loaded["default"]
        namespace.note_readers([(0, True)])
        monkeypatch.setattr(namespace, "note_readers", lambda _: None)
        wave(loaded, 0)
        turn_until(loop, lambda: loaded.redis.exists(loaded.keys.round))
        yield loop, follower


def test_a_share_never_puts_an_older_list_over_a_newer_one(loaded, by_hand):
    loop, follower = by_hand
    users, before = [f"u{n}" for n in range(300)], loaded.redis.hgetall(loaded.keys.recs)
    best = [loaded.recommend(user, 1)[0].item for user in users]
    receipt = loaded.push_many({"user": u, "item": i} for u, i in zip(users, best, strict=True))
    turn_until(loop, lambda: str(loaded.stream.state().visible) == receipt)
    newer = loaded.redis.hmget(loaded.keys.recs, users)
    follower.take_share()
    assert loaded.redis.hmget(loaded.keys.recs, users) == newer
    rewritten = loaded.redis.hgetall(loaded.keys.recs).items() - before.items()
    assert len(rewritten) > len(users) + 200

    ticket = loaded.redis.hget(loaded.keys.round, "ticket")
    turn_until(loop, lambda: loaded.redis.hget(loaded.keys.round, "ticket") != ticket)
    assert ask_round(loaded.stream, ticket, "put", 0, "u0", "late") is None
    with pytest.raises(TimeoutError):
        loaded.wait(timeout=0)  # which ends the rest
    turn_until(loop, lambda: follower.take_share() or loaded.stream.state().is_fresh)
    assert_verified(loaded)


def test_a_standby_notices_a_gap(loaded, by_hand):
    _, follower = by_hand
    loaded.redis.delete(loaded.keys.journal)
    assert follower.hand_over(loaded.stream.state()) is None


def test_a_standby_is_of_no_use_after_a_reset_and_a_restore(idle, monkeypatch):
    monkeypatch.setattr("recstore_worker.follower._NOTICED_SECONDS", 0)
    idle.push("u", "A")
    idle.stand_in()
    path, follower = Path("saved"), Follower(idle.stream, "standby")
    back_up(idle.stream, path, lambda _: None)
    for _ in range(2):
        follower.keep_up(idle.stream.state().journal, lambda: not follower.is_warm)
        idle.stream.drop_namespace()
        restore(idle.stream, path)
        idle.stand_in()
        assert follower.is_warm
        assert follower.hand_over(idle.stream.state()) is None


def test_dormant_users_follow_in_turn_or_when_someone_waits(loaded, monkeypatch):
    loaded.configure({"active_users": 100})
    loaded.stand_in()
    keys, state = loaded.keys, loaded.stream.state

    def rewritten_after(receipt):
        before = loaded.redis.hgetall(keys.recs)
        turn_until(loop, lambda: str(state().followed) == receipt)
        return len(loaded.redis.hgetall(keys.recs).items() - before.items())

    with Loop(loaded.server.url, ["default"]) as loop:
        assert 50 < rewritten_after(wave(loaded, 0)) < 160
        assert not state().is_fresh

        top = loaded.popular(1)[0].item
        name = f'"{top}"'.encode()
        assert sum(name in each for each in loaded.redis.hvals(keys.recs)) > 150
        assert rewritten_after(loaded.set_item(top, hidden=True)) < 1400
        assert not any(name in each for each in loaded.redis.hvals(keys.recs))
        assert not state().is_fresh

        loaded.set_item(top, hidden=False)  # a new setting writes it into every list
        loaded.configure({"recommendations": 25})
        assert rewritten_after(loaded.set_item(top, hidden=True))
        assert not any(name in each for each in loaded.redis.hvals(keys.recs))

        rewritten_after(wave(loaded, 2))
        with pytest.raises(TimeoutError):
            loaded.wait(timeout=0)
        turn_until(loop, lambda: state().is_fresh)

        rewritten_after(wave(loaded, 1))
        monkeypatch.setattr(activity, "_LAP_SECONDS", 0.5)
        monkeypatch.setattr(refresh, "_DORMANT_SECONDS", 0.1)
        turn_until(loop, lambda: state().is_fresh)
    assert_verified(loaded)


def test_a_command_waits_for_the_active_users_and_wait_for_everyone(loaded, start):
    start.worker(loaded.server.url).await_log("ready")
    loaded.cli("config", "set", "active_users=10")
    loaded.cli("push", "u1", "i0", "--value", 1000)
    assert not loaded.stream.state().is_fresh
    loaded.cli("wait")
    assert loaded.stream.state().is_fresh


def test_an_erasure_up_to_a_time_leaves_later_records_in_the_journal(loaded, by_hand):
    loop, follower = by_hand
    for write in (lambda: loaded.push("a", "i1"), lambda: loaded.forget_user("a", time=5)):
        receipt = write()
        turn_until(loop, lambda receipt=receipt: str(loaded.stream.state().visible) == receipt)
    lines = map(Line.decode, loaded.redis.hvals(loaded.keys.journal))
    assert sum("a" in line.records for line in lines) == 2
    assert follower.hand_over(loaded.stream.state()).engine.record_count("a") == 1
