"""The async driver, on redis-py's asyncio. It keeps the rules of `transport`."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, TypeVar

import redis.asyncio
from redis import exceptions

from recstore.errors import InvalidInput, RecstoreError, Unavailable
from recstore.store.failures import Moved, explained, is_pool_full
from recstore.store.link import address_of, packed
from recstore.store.plans import Address, Command, Locate, Pause, Plan, Topology
from recstore.store.scripts import with_source
from recstore.store.transport import MOVING_SECONDS, POOL_ARGUMENTS, RETRY_SECONDS, Connection
from recstore.store.url import TIMEOUT_SECONDS, open_async_pool

_Result = TypeVar("_Result")
_CHEAP_SECONDS = 0.002
_MOST_SOCKETS = 100  # a burst of calls must not use up the app's file descriptors


class _Link:
    """One socket, taken when it is first needed."""

    def __init__(self, permits: asyncio.Semaphore) -> None:
        self._permits = permits
        self.pool: Any = None
        self.socket: Any = None
        self.primary: Address | None = None
        self.is_dirty = False
        """An answer may be unread, or the server is no longer fit for use."""

    async def open(self, pool: Any) -> None:
        await self._permits.acquire()
        try:
            while not self.socket:
                try:
                    self.pool, self.socket = pool, await pool.get_connection(*POOL_ARGUMENTS)
                except exceptions.ConnectionError as error:
                    if not is_pool_full(error):
                        raise
                    await asyncio.sleep(RETRY_SECONDS)
        except BaseException:
            self._permits.release()
            raise

    async def ask(self, commands: Sequence[Command]) -> list[Any]:
        if self.is_dirty:
            raise Unavailable("cannot reach Redis: the connection was lost")
        replies, refusal, self.is_dirty = [], None, True
        await self.socket.send_packed_command(packed(commands), check_health=False)
        for _ in commands:
            try:
                replies.append(await self.socket.read_response(disable_decoding=True))
            except exceptions.ResponseError as error:
                refusal = refusal or error
        self.is_dirty = isinstance(refusal, exceptions.ReadOnlyError)
        if isinstance(refusal, exceptions.NoScriptError):
            return await self.ask(list(map(with_source, commands)))
        if refusal:
            raise refusal
        return replies

    async def release(self) -> None:
        socket, is_dirty, self.socket, self.is_dirty = self.socket, self.is_dirty, None, False
        if not socket:
            return
        try:
            if is_dirty:
                await socket.disconnect(nowait=True)
            await self.pool.release(socket)
        finally:
            self._permits.release()


class AsyncConnection:
    def __init__(self, target: str | redis.asyncio.Redis, timeout: float | None, tag: str) -> None:
        self._url = target if isinstance(target, str) else None
        self._pools: dict[Address | None, Any] = {}
        self._costly, self._permits = asyncio.Lock(), asyncio.Semaphore(_MOST_SOCKETS)
        self._finder: Connection | None = None
        """It checks the URL, and knows the Sentinels or the Cluster."""
        if isinstance(target, str):
            self._finder = Connection(target, timeout, tag)
            self.timeout = self._finder.timeout
        elif not isinstance(target, redis.asyncio.Redis):
            raise InvalidInput("AsyncClient takes a URL, or a redis.asyncio.Redis")
        elif isinstance(target.connection_pool, redis.asyncio.SentinelConnectionPool):
            raise InvalidInput("give AsyncClient a redis+sentinel:// URL, to follow failovers")
        else:
            self._pools[None] = pool = target.connection_pool
            self.timeout = (
                timeout or pool.connection_kwargs.get("socket_timeout") or TIMEOUT_SECONDS
            )

    def follows_failovers(self) -> bool:
        return bool(self._finder and self._finder.follows_failovers())

    async def close(self) -> None:
        for pool in self._pools.values() if self._url else ():
            await pool.disconnect()
        if self._finder:
            self._finder.close()

    async def run(self, plan: Plan[_Result]) -> _Result:
        """A plan that has proved costly takes turns with its like, so that it starves no other."""
        link, spent, reply = _Link(self._permits), 0.0, None
        resume: Any = plan.send
        try:
            while True:
                if spent > _CHEAP_SECONDS:
                    async with self._costly:
                        await asyncio.sleep(0)
                started = time.perf_counter()
                step = resume(reply)
                spent += time.perf_counter() - started
                try:
                    resume, reply = plan.send, (await self._take(step, link) if step else [])
                except RecstoreError as error:
                    resume, reply = plan.throw, error
        except StopIteration as finished:
            return finished.value
        finally:
            plan.close()
            await link.release()

    async def _take(self, step: Any, link: _Link) -> Any:
        if type(step) is Pause:
            await link.release()
            return await asyncio.sleep(step.seconds)
        try:
            async with asyncio.timeout(self.timeout):
                if type(step) is Locate:
                    address = link.socket and address_of(link.socket)
                    return await self._topology(step.is_urgent), address
                return await self._ask(step, link)
        except TimeoutError:
            failure = Unavailable(f"cannot reach Redis: no answer within {self.timeout:g} s")
            self._doubt(link, failure)
            raise failure from None

    async def _ask(self, commands: Sequence[Command], link: _Link) -> list[Any]:
        while True:
            try:
                if not link.socket:
                    topology = await self._topology(False)
                    link.primary = topology.address if topology else None
                    await link.open(self._pool(link.primary))
                return await link.ask(commands)
            except exceptions.RedisError as error:
                failure = explained(error)
                if not (self._doubt(link, failure) and isinstance(failure, Moved)):
                    raise failure from error
            await link.release()
            await asyncio.sleep(MOVING_SECONDS)

    def _doubt(self, link: _Link, failure: RecstoreError) -> bool:
        """Tells whether this is a Cluster."""
        if not (self._finder and self._finder.cluster and link.primary):
            return False
        self._finder.cluster.doubt(link.primary, failure)
        return True

    async def _topology(self, is_urgent: bool) -> Topology | None:
        """Asking is rare, unless it is urgent, so a thread does it."""
        source = self._finder and (self._finder.sentinels or self._finder.cluster)
        if source and (is_urgent or source.must_ask):
            return await asyncio.to_thread(source.topology, is_urgent)
        return source.known if source else None

    def _pool(self, primary: Address | None) -> Any:
        if (pool := self._pools.get(primary)) is None:
            assert self._url
            pool = self._pools[primary] = open_async_pool(self._url, primary)
        return pool
