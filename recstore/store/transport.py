"""The sync driver: commands are sent once, answered in bytes, and fail with recstore's errors."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

import hiredis
import redis
from redis import exceptions

from recstore.errors import InvalidInput, RecstoreError, Unavailable
from recstore.store.failures import explained, is_pool_full
from recstore.store.plans import Address, Argument, AskSentinels, Command, Encoded, Pause, Plan
from recstore.store.scripts import with_source
from recstore.store.sentinels import Sentinels
from recstore.store.url import TIMEOUT_SECONDS, open_redis

_Result = TypeVar("_Result")
RETRY_SECONDS = 0.005
POOL_ARGUMENTS = ("a command",) if redis.VERSION < (5, 3) else ()
"""What `get_connection` takes."""
_pack: Callable[[Any], bytes] = hiredis.pack_command


def packed(commands: Sequence[Command]) -> tuple[bytes]:
    try:
        return (b"".join(map(_pack, commands)),)
    except TypeError:  # hiredis does not know `Encoded`
        return (b"".join([part for command in commands for part in _spliced(command)]),)


def _spliced(command: Command) -> list[bytes | memoryview]:
    parts: list[bytes | memoryview] = []
    count, start = len(command), 0
    for at, argument in enumerate(command):
        if type(argument) is Encoded:
            parts += _pack(command[start:at]).partition(b"\n")[2], argument.data
            count, start = count + argument.arguments - 1, at + 1
    if start < len(command):
        parts.append(_pack(command[start:]).partition(b"\n")[2])
    return [b"*%d\r\n" % count, *parts]


class Link:
    """One socket, and so one server: it never connects again. Use it in a `with` block."""

    def __init__(
        self, socket: Any, give_back: Callable[[Any], None], patience: float | None
    ) -> None:
        """With no `patience`, the socket's own timeout holds."""
        self._socket, self._give_back, self._patience = socket, give_back, patience
        self._unanswered: Sequence[Command] = ()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        if self._unanswered or self._is_closed:
            self._socket.disconnect()
        self._give_back(self._socket)

    @property
    def address(self) -> Address:
        return self._socket.host, self._socket.port

    def ask(self, commands: Sequence[Command]) -> list[Any]:
        """One round trip, not atomic. Whatever comes with a script must be safe to run twice."""
        self.send(commands)
        return self.receive()

    def send(self, commands: Sequence[Command], request: tuple[bytes] | None = None) -> None:
        """Only after the commands before have been answered without an error."""
        request = request or packed(commands)
        if self._unanswered:
            self.receive()
        if self._is_closed:
            raise Unavailable("cannot reach Redis: the connection was lost")
        self._unanswered = commands
        try:
            self._socket.send_packed_command(request)
        except exceptions.RedisError as error:
            raise self._broken(error) from error

    def has_answer(self, seconds: float) -> bool:
        try:
            return bool(self._socket.can_read(seconds))
        except exceptions.RedisError as error:
            raise self._broken(error) from error

    def receive(self) -> list[Any]:
        commands, replies, refusal = self._unanswered, [], None
        for _ in commands:
            try:
                if self._patience and not self._socket.can_read(self._patience):
                    raise exceptions.TimeoutError(f"no answer within {self._patience:g} s")
                replies.append(self._socket.read_response(disable_decoding=True))
            except exceptions.ResponseError as error:
                refusal = refusal or error
            except exceptions.RedisError as error:
                raise self._broken(error) from error
        self._unanswered = ()
        if not refusal:
            return replies
        if isinstance(refusal, exceptions.NoScriptError):
            return self.ask(list(map(with_source, commands)))
        # A new socket lets a name that now points at another primary resolve anew.
        self._is_closed |= isinstance(refusal, exceptions.ReadOnlyError)
        raise explained(refusal) from refusal

    def _broken(self, error: exceptions.RedisError) -> RecstoreError:
        self._is_closed, self._unanswered = True, ()
        return explained(error)


class Connection:
    """Borrows sockets from a redis-py pool, which may be the app's own.

    It bypasses that client's retries and decoding: a retry after a timeout could run a write twice,
    and records are not text.
    """

    def __init__(self, target: str | redis.Redis, timeout: float | None = None) -> None:
        self.client = open_redis(target, timeout) if isinstance(target, str) else target
        if not isinstance(self.client, redis.Redis):
            raise InvalidInput("Client takes a URL or a redis.Redis; for asyncio, use AsyncClient")
        self._pool = pool = self.client.connection_pool
        self._is_ours = isinstance(target, str)
        own_timeout = pool.connection_kwargs.get("socket_timeout")
        self.timeout: float = timeout or own_timeout or TIMEOUT_SECONDS
        self._patience = None if timeout == own_timeout else timeout
        self._spare: list[Any] = []
        """A socket that is kept from a pool of our own, whose bookkeeping costs a round trip."""
        self.sentinels = None
        if isinstance(pool, redis.SentinelConnectionPool) and pool.is_master:
            each = [Connection(sentinel).batch for sentinel in pool.sentinel_manager.sentinels]
            self.sentinels = sentinels = Sentinels(each, pool.service_name)
            if self._is_ours:  # redis-py would go by the first Sentinel, which may lag
                pool.sentinel_manager.discover_master = lambda _: sentinels.topology().address
        self._keeps_spare = self._is_ours and not self.sentinels

    def close(self) -> None:
        if self._is_ours:
            self._pool.disconnect()

    def run(self, plan: Plan[_Result]) -> _Result:
        link: Link | None = None
        resume: Any = plan.send
        reply: Any = None
        try:
            while True:
                step, resume, reply = resume(reply), plan.send, []
                try:
                    if type(step) is Pause:
                        if link:
                            link.release()
                        link = None
                        time.sleep(step.seconds)
                    elif type(step) is AskSentinels:
                        assert self.sentinels
                        reply = self.sentinels.topology(step.is_urgent), link and link.address
                    elif step:
                        link = link or self.link()
                        reply = link.ask(step)
                except RecstoreError as error:
                    resume, reply = plan.throw, error
        except StopIteration as finished:
            return finished.value
        finally:
            plan.close()
            if link:
                link.release()

    def call(self, *command: Argument) -> Any:
        return self.batch((command,))[0]

    def batch(self, commands: Sequence[Command]) -> list[Any]:
        if not commands:
            return []
        with self.link() as link:
            return link.ask(commands)

    def link(self) -> Link:
        primary = self.sentinels and self.sentinels.topology().address
        try:
            socket = self._next_free_socket()
            if primary and primary != (socket.host, socket.port):
                try:
                    socket.disconnect()
                    socket.connect_to(primary)
                except BaseException:
                    self._pool.release(socket)
                    raise
        except exceptions.RedisError as error:
            raise explained(error) from error
        return Link(socket, self._give_back, self._patience)

    def _give_back(self, socket: Any) -> None:
        if self._keeps_spare and not self._spare:
            self._spare.append(socket)
        else:
            self._pool.release(socket)

    def _next_free_socket(self) -> Any:
        try:
            socket = self._spare.pop()
        except IndexError:
            pass
        else:
            with suppress(exceptions.RedisError, OSError):
                if socket.pid == os.getpid() and not socket.can_read():  # else Redis closed it
                    return socket
            self._pool.release(socket)
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                return self._pool.get_connection(*POOL_ARGUMENTS)
            except exceptions.ConnectionError as error:
                if not is_pool_full(error) or time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)
