"""The worker's one loop. Each turn reads the held namespaces' streams, and does what is due."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

from recstore.errors import Incompatible, RecstoreError, Unavailable
from recstore.store.failures import Fenced, Refused
from recstore.store.formats.entries import Instruction, Position
from recstore.store.keys import Keys
from recstore.store.link import Link
from recstore.store.plans import Command
from recstore.store.scripts import HOLD
from recstore.store.server import check_server
from recstore.store.stream import Stream
from recstore.store.transport import Connection
from recstore_worker.commit import Batch
from recstore_worker.follower import Follower
from recstore_worker.health import Health, summary_of
from recstore_worker.leases import Identity, Leases
from recstore_worker.namespace import Namespace
from recstore_worker.pacing import Pacing
from recstore_worker.reconfigure import MustReload

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_RETRY_SECONDS = 1.0
_EXPIRY_SECONDS = 2.0
_EVENTS_PER_READ = 20_000
_FIRST_ENTRIES_PER_READ, _MOST_ENTRIES_PER_READ = 16, 4000


class Loop:
    def __init__(
        self,
        url: str,
        namespaces: Sequence[str],
        is_eager: bool = False,
        me: Identity | None = None,
    ) -> None:
        """An eager loop works for a command that waits: it never rests, and it raises errors.

        In a Cluster, the namespaces must share a slot.
        """
        self.name = (me := me or Identity()).name
        self.is_stopping = False
        self._url, self._is_eager = url, is_eager
        self._connection, self._health = Connection(url, tag=namespaces[0]), Health()
        self._streams = {name: Stream(self._connection, Keys(name)) for name in namespaces}
        all_keys = [stream.keys for stream in self._streams.values()]
        self._followers = {n: Follower(s, me.name) for n, s in self._streams.items() if me.is_warm}
        self.leases = Leases(self._connection, all_keys, me, self._health, self._followers)
        self._beat = self.leases.latest
        self._loaded: dict[str, Namespace] = {}
        self._load_after: dict[str, float] = {}
        self._to_rebuild: set[str] = set()
        self._entries_per_read = _FIRST_ENTRIES_PER_READ
        self._expired_at = -math.inf

    def __enter__(self) -> Self:
        check_server(self._connection)
        for stream in self._streams.values():
            stream.state(brief=True)  # refuses a newer format
        self.leases.start()
        return self

    def __exit__(self, *_: object) -> None:
        if vacant := self.leases.release():
            from recstore_worker.rq_adapter import call_standbys

            call_standbys(self._url, vacant)
        self._connection.close()

    def keep_warm(self) -> None:
        """For another thread, so that loading one namespace holds up no other."""
        for name, follower in self._followers.items():
            if head := self.leases.latest.journals.get(name):
                follower.keep_up(head, partial(self._stands_by, name))

    def take_share(self, name: str) -> None:
        """For RQ's thread. Returns when the share is done, by the loop if it holds the lease."""
        if name in self._followers and self._stands_by(name):
            self._followers[name].take_share()
        elif refresher := (namespace := self._loaded.get(name)) and namespace.refresher:
            refresher.wants_share = True
            while refresher.has_own_share and self._loaded.get(name) is namespace:
                time.sleep(_POLL_SECONDS / 4)

    def _stands_by(self, name: str) -> bool:
        return name not in self.leases.latest.tokens and name not in self._loaded

    def turn(self, seconds: float) -> None:
        """Apply what arrives within that time, then do what is due."""
        self._health.pulse()
        self._follow_leases()
        for name in self._beat.tokens.keys() - self._loaded.keys():
            if time.monotonic() >= self._load_after.get(name, -math.inf):
                with self._riding_out(name), self._dropped_on_error(name):
                    self._load(name)
        active = {name: each for name, each in self._loaded.items() if not self._is_held(name)}
        if not active:
            self._health.pulse(is_idle=True)
            time.sleep(min(seconds, _POLL_SECONDS))
            return
        if len(active) < len(self._beat.tokens):
            seconds = min(seconds, _POLL_SECONDS)
        # Entries are read and committed on one socket. Else, after a restart or a failover,
        # a commit could trim entries from a server that this worker has not read.
        with self._riding_out(*active), self._connection.link() as link:
            batches, now = self._read(link, active, seconds)
            self._health.pulse()
            for name, namespace in active.items():
                with self._riding_out(name), self._dropped_on_error(name):
                    self._serve(link, name, namespace, batches.get(name), now)
                if name not in self._loaded:
                    return  # it may have left an answer unread

    def _serve(
        self, link: Link, name: str, namespace: Namespace, batch: Batch | None, now: int
    ) -> None:
        if batch:
            count = self._entries_per_read
            outcome = namespace.apply(link, batch, now, has_backlog=len(batch) >= count)
            ideal = _EVENTS_PER_READ * len(batch) // outcome.events
            self._entries_per_read = max(2, min(ideal, 8 * count, _MOST_ENTRIES_PER_READ))
            if outcome.must_rebuild:
                self._to_rebuild.add(name)
                raise MustReload
        else:
            namespace.has_backlog = False
        if namespace.held_for is None and namespace.next_duty_at() <= time.monotonic():
            namespace.do_duty(link)
            if namespace.is_mostly_dead():
                raise MustReload
        if namespace.is_caught_up:
            self._health.note_progress(name)

    def _read(
        self, link: Link, active: dict[str, Namespace], seconds: float
    ) -> tuple[dict[str, Batch], int]:
        """A commit trims what it covers, so every entry in a stream is pending, whatever its id."""
        duty_at = min(namespace.next_duty_at() for namespace in active.values())
        seconds = min(seconds, duty_at - time.monotonic())
        if any(map(self._health.has_trouble, active)):
            seconds = min(seconds, _POLL_SECONDS)  # a read that ends shows that it is over
        blocks = seconds > 0
        block: Command = ("BLOCK", math.ceil(1000 * seconds)) if blocks else ()
        names = {self._streams[name].keys.events.encode(): name for name in active}
        called = {each.stream.keys.calls.encode(): each for each in active.values()}
        since = (*("0" * len(names)), *(each.last_call for each in called.values()))
        streams: Command = ("STREAMS", *names, *called, *since)
        link.send([("XREAD", "COUNT", self._entries_per_read, *block, *streams), ("TIME",)])
        if blocks:
            self._await_answer(link, seconds)
        try:
            found, (now, microseconds) = link.receive()
        except Refused as error:
            if "WRONGTYPE" in str(error):
                self._loaded.clear()  # loading tells whose stream it is
            raise
        batches = {}
        for key, entries in found or ():
            if key in names:
                batches[names[key]] = [(Position.of(entry_id), flat) for entry_id, flat in entries]
                continue
            for call, (_, until, _, everyone) in entries:
                called[key].last_call = call
                called[key].refresher.hear(Position.of(until), everyone == b"1")
        return batches, 1000 * int(now) + int(microseconds) // 1000

    def _await_answer(self, link: Link, seconds: float) -> None:
        """Gives the read up, and with it the turn, if something else needs the loop."""
        deadline = time.monotonic() + seconds + self._connection.timeout
        self._health.pulse(is_idle=True)
        while not link.has_answer(5 * _POLL_SECONDS):
            self._health.pulse(is_idle=True)
            if time.monotonic() > deadline:
                raise Unavailable("cannot reach Redis: it does not answer")
            if self.is_stopping or self._follow_leases():
                raise _Interrupted

    def _follow_leases(self) -> bool:
        """Act on the latest renewal. Returns whether a read that is under way is outdated."""
        last, beat, loaded = self._beat, self.leases.latest, len(self._loaded)
        if beat is last:
            return False
        self._beat = beat
        if beat.error:
            if beat.error != last.error:
                log.error("cannot renew the leases: %s; retrying", beat.error)
            return True
        may_expire = time.monotonic() > self._expired_at + _EXPIRY_SECONDS
        if may_expire:
            self._expired_at = time.monotonic()
        for name, namespace in list(self._loaded.items()):
            if name not in beat.tokens:
                log.info("%s: standing by", name)
                del self._loaded[name]
                continue
            namespace.note_readers(beat.readers[name])
            with self._riding_out(name):
                # The renewal may only be older than this worker's last write.
                if beat.tokens[name] != namespace.token != namespace.stream.state(True).token:
                    log.warning(
                        "%s: dropping the cache: the store changed behind this worker", name
                    )
                    del self._loaded[name]
                elif may_expire and namespace.has_expired(beat.now):
                    namespace.stream.instruct(Instruction(name="expire"))
        has_moved = beat.tokens.keys() != last.tokens.keys() or beat.primary != last.primary
        return has_moved or len(self._loaded) != loaded

    def _is_held(self, name: str) -> bool:
        namespace = self._loaded[name]
        if namespace.held_for is not None:
            with self._riding_out(name):
                question = HOLD([namespace.stream.keys.state], namespace.held_for)
                if not self._connection.call(*question):
                    namespace.held_for = None
        return namespace.held_for is not None

    def _load(self, name: str) -> None:
        check_server(self._connection)
        started, stream, pacing = time.monotonic(), self._streams[name], Pacing(self._is_eager)
        rewrites_all = name in self._to_rebuild
        follower, offer = self._followers.get(name), partial(self._offer_jobs, name)
        namespace = Namespace(
            stream, self.name, self._health, pacing, rewrites_all, follower, offer
        )
        namespace.note_readers(self._beat.readers[name] * (not self._is_eager))
        self._loaded[name] = namespace
        self._to_rebuild.discard(name)
        log.info("%s: ready in %.1f s", name, time.monotonic() - started)

    def _offer_jobs(self, name: str, count: int) -> bool:
        from recstore_worker.rq_adapter import offer_shares

        if name not in self._followers:  # a cold worker takes no such job, but does its part
            self._loaded[name].refresher.wants_share, count = True, count - 1
        return offer_shares(self._url, name, count)

    @contextmanager
    def _dropped_on_error(self, name: str) -> Iterator[None]:
        """A step that fails leaves the cache unlike Redis."""
        try:
            yield
        except Exception as error:
            self._loaded.pop(name, None)
            if isinstance(error, Fenced):
                log.warning("%s: dropping the cache: %s", name, error)
                self.leases.claim()
            elif not isinstance(error, MustReload):
                # A namespace that keeps failing must leave time for the others.
                self._load_after[name] = time.monotonic() + _RETRY_SECONDS
                raise

    @contextmanager
    def _riding_out(self, *names: str) -> Iterator[None]:
        try:
            yield
        except _Interrupted:
            pass
        except Exception as error:
            if self._is_eager or isinstance(error, Incompatible):
                raise
            self._entries_per_read = _FIRST_ENTRIES_PER_READ
            for name in names:
                if self._health.note_failure(name, error):
                    is_unforeseen = not isinstance(error, RecstoreError)
                    log.error("%s: %s; retrying", name, summary_of(error), exc_info=is_unforeseen)
            if set(names) >= self._loaded.keys():
                time.sleep(_RETRY_SECONDS / 4)


class _Interrupted(Exception):
    pass
