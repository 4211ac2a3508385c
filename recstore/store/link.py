"""One socket: commands are sent once, answered in bytes, and fail with recstore's errors."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import hiredis
from redis import exceptions

from recstore.errors import RecstoreError, Unavailable
from recstore.store.failures import explained
from recstore.store.plans import Address, Command, Encoded
from recstore.store.scripts import with_source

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


def address_of(socket: Any) -> Address:
    return getattr(socket, "host", ""), getattr(socket, "port", 0)  # a Unix socket has neither


class Link:
    """One socket, and so one server: it never connects again. Use it in a `with` block."""

    def __init__(
        self,
        socket: Any,
        give_back: Callable[[Any, RecstoreError | None], None],
        patience: float | None,
    ) -> None:
        """With no `patience`, the socket's own timeout holds."""
        self._socket, self._give_back, self._patience = socket, give_back, patience
        self._unanswered: Sequence[Command] = ()
        self._is_closed = False
        self._failure: RecstoreError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        if self._unanswered or self._is_closed:
            self._socket.disconnect()
        self._give_back(self._socket, self._failure)

    @property
    def address(self) -> Address:
        return address_of(self._socket)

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
        self._failure = explained(refusal)
        raise self._failure from refusal

    def _broken(self, error: exceptions.RedisError) -> RecstoreError:
        self._is_closed, self._unanswered = True, ()
        self._failure = explained(error)
        return self._failure
