"""Fenced writes, cut into calls short enough that other Redis clients never notice them.

Any call can go through `commit.lua`. But a script's arguments cost Redis more than storing them
does, so many fields of one hash go in a transaction, which WATCH fences just as well. If Redis
refuses that for whatever reason, the script decides.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, compress, count

import numpy as np
from redis import RedisError

from recstore.domain.rows import Array, names_of
from recstore.errors import StoreFull
from recstore.store.failures import Refused, explained
from recstore.store.formats import FORMAT
from recstore.store.formats.fields_writer import FieldNames, encode_fields
from recstore.store.formats.names_writer import Values
from recstore.store.keys import Keys
from recstore.store.link import Link, packed
from recstore.store.plans import Argument, Command, Encoded
from recstore.store.scripts import COMMIT

_ARGUMENTS_PER_CALL = 4000  # Lua's unpack takes at most 7,999
_BYTES_PER_CALL = 2**19
_BYTES_WORTH_A_TRANSACTION = 2**16


class _Block:
    def __init__(self, on_opening: Callable[[], None]) -> None:
        self._on_opening, self.depth = on_opening, 0

    def __enter__(self) -> None:
        if not self.depth:
            self._on_opening()
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


class Writer:
    """Commands reach Redis in order. After any error, none of the later ones do."""

    _link: Link

    def __init__(self, keys: Keys, holder: str, token: str, on_call: Callable[[], None]) -> None:
        self.keys, self.holder, self.token, self._on_call = keys, holder, token, on_call
        prefix = secrets.token_hex(8)
        self._tokens = (f"{prefix}-{number}" for number in count())
        self._block = _Block(self._make_room)
        self._may_transact = True
        self._start_call()

    @contextmanager
    def session(self, link: Link) -> Iterator[None]:
        """All writing happens in a session; when it ends, Redis has it all."""
        self._link = link
        self._unconfirmed: Command | None = None
        """The script that would do the work of the transaction in flight."""
        yield
        self.flush()

    def atomically(self) -> _Block:
        """What is written in the `with` block goes in one call."""
        return self._block

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """In one call, which Redis refuses as a whole if an ACL would refuse any part."""
        with self._block:
            self._must_be_whole = True
            yield

    def flush(self) -> None:
        self._send()
        self._await_answer()

    def command(self, name: str, key: str, *arguments: Argument, size: int = 0) -> None:
        self._append(name, key, arguments, len(arguments), size)

    def note(self, *fields: Argument) -> None:
        """Set fields of the state hash."""
        self.command("HSET", self.keys.state, *fields)

    def put(self, key: str, fields: Sequence[Argument], values: Sequence[bytes]) -> None:
        """Set the fields of a hash; an empty value deletes its field."""
        step = _ARGUMENTS_PER_CALL // 2
        size = sum(map(len, values))
        if len(values) > step or (len(values) > 1 and size > _BYTES_PER_CALL):
            half = len(values) // 2
            self.put(key, fields[:half], values[:half])
            self.put(key, fields[half:], values[half:])
            return
        pairs = compress(zip(fields, values, strict=True), values)
        if size:
            self.command("HSET", key, *chain.from_iterable(pairs), size=size)
        if not all(values):
            self.each(
                "HDEL", key, [f for f, value in zip(fields, values, strict=True) if not value]
            )

    def put_values(self, key: str, names: FieldNames, owners: Array, values: Values) -> None:
        """The same in bulk."""
        left = len(owners)
        for part in encode_fields(names, owners, values, _ARGUMENTS_PER_CALL // 2, _BYTES_PER_CALL):
            left, size = left - part.arguments // 2, len(part.data)
            if size >= _BYTES_WORTH_A_TRANSACTION and self._may_transact and not self._block.depth:
                self._transact(key, part)
            elif size:
                self._append("HSET", key, (part,), part.arguments, size)
        if left:
            self.each("HDEL", key, names_of(names.numbering, owners[np.diff(values.ends) == 0]))

    def each(self, name: str, key: str, arguments: Sequence[Argument]) -> None:
        """A command that takes any even number of arguments."""
        for at in range(0, len(arguments), _ARGUMENTS_PER_CALL):
            self.command(name, key, *arguments[at : at + _ARGUMENTS_PER_CALL])

    def _append(self, name: str, key: str, arguments: Command, count: int, size: int) -> None:
        is_full = self._count + count > _ARGUMENTS_PER_CALL or self._size + size > _BYTES_PER_CALL
        if is_full and not self._block.depth:
            self._send()
        index = self._key_indexes.setdefault(key, len(self._key_indexes) + 1)
        self._arguments += (name, index, count, *arguments)
        self._count += count + 3
        self._size += size

    def _make_room(self) -> None:
        """Else one atomic block after another would make one long call."""
        if 2 * self._count > _ARGUMENTS_PER_CALL or 2 * self._size > _BYTES_PER_CALL:
            self._send()

    def _start_call(self) -> None:
        self._key_indexes = {self.keys.state: 1}
        self._arguments: list[Argument] = []
        self._count = self._size = 0
        self._must_be_whole = False

    def _send(self) -> None:
        """Leaves the answer unread, so that Redis works while the next call is encoded."""
        if self._arguments:
            call = self._script(list(self._key_indexes), self._must_be_whole, self._arguments)
            self._start_call()
            request = packed([call])
            self._await_answer()
            self._link.send([call], request)
            self._on_call()

    def _script(self, keys: list[str], must_be_whole: bool, commands: list[Argument]) -> Command:
        token, self.token = self.token, next(self._tokens)
        return COMMIT(keys, self.holder, token, self.token, FORMAT, int(must_be_whole), *commands)

    def _transact(self, key: str, fields: Encoded) -> None:
        self._send()
        state, fence = self.keys.state, [self.holder.encode(), self.token.encode()]
        script = self._script([state, key], False, ["HSET", 2, fields.arguments, fields])
        watch: list[Command] = [("WATCH", state), ("HMGET", state, "holder", "token")]
        notes = ("HSET", state, "token", self.token, "settled", 0, "format", FORMAT)
        commands = [("MULTI",), notes, ("HSET", key, fields), ("EXEC",), *watch]
        request = packed(commands)
        seen = self._await_answer()
        if seen != fence:
            try:  # were only MULTI refused, the commands after it would run with no fence
                seen = self._link.ask([("MULTI",), ("EXEC",), *watch])[-1]
            except (Refused, StoreFull):
                self._may_transact = False
        if seen == fence:
            self._link.send(commands, request)
            self._unconfirmed = script
        else:
            self._link.send([script])
        self._on_call()

    def _await_answer(self) -> list[bytes] | None:
        """After a transaction, returns the holder and the token, which Redis now watches."""
        script, self._unconfirmed = self._unconfirmed, None
        if not script:
            self._link.receive()
            return None
        results = seen = None
        with suppress(Refused, StoreFull):
            *_, results, _, seen = self._link.receive()
        if not results:
            self._link.ask([script])
            return None
        for result in results:
            if isinstance(result, RedisError):
                raise explained(result)
        return seen
