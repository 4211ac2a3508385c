"""The async driver, on redis-py's asyncio. It keeps the rules of `transport`."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, TypeVar

import redis.asyncio
from redis import exceptions

from recstore.errors import InvalidInput, RecstoreError, Unavailable
from recstore.store.failures import explained, is_pool_full
from recstore.store.plans import Address, AskSentinels, Command, Pause, Plan
from recstore.store.scripts import with_source
from recstore.store.sentinels import Topology
from recstore.store.transport import POOL_ARGUMENTS, RETRY_SECONDS, Connection, packed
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
    def __init__(self, target: str | redis.asyncio.Redis, timeout: float | None) -> None:
        self._url = target if isinstance(target, str) else None
        self._pools: dict[Address | None, Any] = {}
        self._costly, self._permits = asyncio.Lock(), asyncio.Semaphore(_MOST_SOCKETS)
        if isinstance(target, str):
            # It is never asked for a socket, but checks the URL and knows the Sentinels.
            blocking = Connection(target, timeout)
            self.timeout, self._sentinels = blocking.timeout, blocking.sentinels
        elif not isinstance(target, redis.asyncio.Redis):
            raise InvalidInput("AsyncClient takes a URL, or a client of redis.asyncio")
        elif isinstance(target.connection_pool, redis.asyncio.SentinelConnectionPool):
            raise InvalidInput("give AsyncClient a redis+sentinel:// URL, to follow failovers")
        else:
            self._pools[None] = pool = target.connection_pool
            self.timeout = (
                timeout or pool.connection_kwargs.get("socket_timeout") or TIMEOUT_SECONDS
            )
            self._sentinels = None

    @property
    def has_sentinels(self) -> bool:
        return bool(self._sentinels)

    async def close(self) -> None:
        for pool in self._pools.values() if self._url else ():
            await pool.disconnect()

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
                if type(step) is AskSentinels:
                    address = link.socket and (link.socket.host, link.socket.port)
                    return await self._topology(step.is_urgent), address
                if not link.socket:
                    await link.open(await self._pool())
                return await link.ask(step)
        except exceptions.RedisError as error:
            raise explained(error) from error
        except TimeoutError:
            raise Unavailable(f"cannot reach Redis: no answer within {self.timeout:g} s") from None

    async def _topology(self, is_urgent: bool) -> Topology:
        """Sentinels are asked ten times a second at most, unless it is urgent, so a thread does."""
        assert self._sentinels
        if not is_urgent and (known := self._sentinels.recent()):
            return known
        return await asyncio.to_thread(self._sentinels.topology, is_urgent)

    async def _pool(self) -> Any:
        primary = (await self._topology(False)).address if self._sentinels else None
        if (pool := self._pools.get(primary)) is None:
            assert self._url
            pool = self._pools[primary] = open_async_pool(self._url, primary)
        return pool
