"""Generated events, details, settings and crashes, through Redis: records and lists stay exact."""

import json
from contextlib import suppress
from itertools import count, groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recstore.domain.rows import Rows
from recstore.domain.settings import Settings
from recstore.model.reference import Reference
from recstore.store import writer
from recstore.store.formats.chunks import pack_chunk
from recstore.store.formats.entries import LAST_CHUNK, Entry
from recstore.store.formats.records_scan import scan_records
from scripts.oracle import agrees, histories
from tests.conftest import assert_verified, items
from tests.generated import (
    QUEUED_FROM,
    any_details,
    any_events,
    any_settings,
    assert_same_lists,
    crowd,
    file_rows,
    ids,
    is_file_row,
)

USERS = ids("u", 12)
WAVES = st.integers(0, 2**16).map(lambda seed: crowd(seed, 80, len(USERS), 20))
DETAILS = any_details(23)
FEW = st.lists(st.one_of(any_events(), any_events(), DETAILS), min_size=1, max_size=8)


def send(store, events):
    for are_rows, some in groupby(events, is_file_row):
        if are_rows:
            rows = file_rows(some)
            store.stream.append([Entry(LAST_CHUNK, pack_chunk(rows), len(rows))])
        else:
            store.push_many(some)


def stored_reference(store, log, wanted):
    """Checks the records against the oracle first."""
    found, expected = {user: store.history(user) for user in USERS}, histories(log)
    for user in USERS:
        assert agrees(found[user], expected.get(user, []), QUEUED_FROM), user
    details = store.stream.connection.run(store.calls.reader.details(ids("i", 23)))
    catalogue = dict(zip(ids("i", 23), details, strict=True))
    records = Rows.joined(scan_records(store.stream.connection, store.keys))
    return Reference(records, wanted, catalogue)


def assert_as_expected(store, log, wanted):
    reference = stored_reference(store, log, wanted)
    for key, expected in (
        (store.keys.similar, reference.neighbours("similar")),
        (store.keys.next, reference.neighbours("next")),
        (store.keys.similar_users, reference.similar_users()),
        (store.keys.recs, reference.recommendations()),
    ):
        stored = store.redis.hgetall(key).items()
        lists = {owner.decode(): tuple(json.loads(value).values()) for owner, value in stored}
        assert_same_lists(lists, expected, 0.002)
    assert items(store.popular(100)) == reference.popular()[0]
    assert_verified(store)


@pytest.mark.parametrize("worker", ["one for all batches", "a new one for each"])
@settings(max_examples=12)
@given(st.lists(st.one_of(FEW, FEW, WAVES, any_settings), min_size=4, max_size=8))
def test_lists_equal_a_rebuild_after_every_batch(idle, store, worker, steps):
    store, log, wanted = idle if "new" in worker else store, [], Settings()
    store.empty()
    for step in steps:
        if isinstance(step, Settings):
            store.configure({"weights.glance": None} | (wanted := step).flat())
        else:
            send(store, step)
            log += step
        store.stand_in() if store is idle else store.wait(timeout=90)
        assert_as_expected(store, log, wanted)


@settings(max_examples=25)
@given(WAVES, FEW, any_settings)
def test_lists_scored_at_read_time_equal_the_reference(store, wave, few, wanted):
    store.empty()
    wanted = wanted.updated({"scorer": "sum", "recommendations": 1})
    store.configure(wanted.flat())
    send(store, wave + few)
    store.wait()
    deep = {user: store.recommend(user, 20, fallback=False) for user in USERS}
    lists = {user: (items(each), [r.score for r in each]) for user, each in deep.items() if each}
    reference = stored_reference(store, wave + few, wanted.updated({"recommendations": 20}))
    assert_same_lists(lists, reference.recommendations(), 0.002)
    for user in USERS[:4]:
        for result in store.recommend(user, 20, fallback=False, include_seen=True):
            score, because = store.explain(user, result.item).values()
            assert score == pytest.approx(result.score, rel=0.001)
            assert score == pytest.approx(sum(sum(part.sources.values()) for part in because))


class Crash(BaseException):
    pass


def work_until_a_crash(store, calls):
    """Cuts commits into the smallest calls, and stops dead after that many."""
    send_call, sent = writer.Writer._send, count()

    def send_or_crash(self):
        if self._arguments and next(sent) == calls:
            self._link.receive()
            raise Crash
        send_call(self)

    with pytest.MonkeyPatch.context() as patch, suppress(Crash):
        patch.setattr(writer, "_ARGUMENTS_PER_CALL", 4)
        patch.setattr(writer.Writer, "_send", send_or_crash)
        patch.setattr("recstore_worker.ingest._RECORDS_PER_MERGE_COMMIT", 0)
        store.stand_in()


@settings(max_examples=60)
@given(WAVES, FEW, FEW, st.lists(st.integers(1, 25), min_size=1, max_size=3), st.booleans())
def test_crashes_between_any_two_calls_lose_nothing(idle, wave, first, second, crashes, ids_ahead):
    idle.empty()
    send(idle, wave)
    idle.stand_in()
    if ids_ahead:
        idle.redis.execute_command("XSETID", idle.keys.events, f"{2**62}-0")
    send(idle, first + second)
    for calls in crashes:
        work_until_a_crash(idle, calls)
    idle.stand_in()
    assert_as_expected(idle, wave + first + second, Settings())
