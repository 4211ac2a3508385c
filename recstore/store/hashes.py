"""Reads many fields, or a whole hash, in replies small enough that no other client notices."""

from collections.abc import Iterator, Sequence

from recstore.store.plans import Address, Locate, Plan, paired
from recstore.store.scripts import READ_FIELDS
from recstore.store.transport import Connection

_BYTES_PER_REPLY = 2**18
_CALLS_PER_TRIP = 16
_MOST_FIELDS_PER_CALL = 1000
_FIRST_PAGE = 16
_SAMPLE = 200

Values = tuple[bytes | None, ...]


def fetch(names: Sequence[str], *hashes: str) -> Plan[dict[str, Values]]:
    """For each name, its value in each of the hashes."""
    found: dict[str, Values] = {}
    step, width = _MOST_FIELDS_PER_CALL, len(hashes)
    while names:
        asked, names = names[: step * _CALLS_PER_TRIP], list(names[step * _CALLS_PER_TRIP :])
        parts = [asked[at : at + step] for at in range(0, len(asked), step)]
        replies = yield [READ_FIELDS(hashes, _BYTES_PER_REPLY, *part) for part in parts]
        for part, flat in zip(parts, replies, strict=True):
            columns = (flat[at::width] for at in range(width))
            found.update(zip(part, zip(*columns, strict=True), strict=False))
            names += part[len(flat) // width :]
        step = min(2 * max(map(len, replies)) // width, _MOST_FIELDS_PER_CALL)
    return found


class Scan:
    """A hash, or with ZSCAN a sorted set, in pages. A field may come twice."""

    def __init__(self, key: str, command: str = "HSCAN") -> None:
        self._key, self._command = key, command
        self._cursor, self._count, self.is_done = b"0", _FIRST_PAGE, False
        self._server: Address | None = None

    def next_page(self) -> Plan[dict[bytes, bytes]]:
        ((cursor, flat),) = yield [(self._command, self._key, self._cursor, "COUNT", self._count)]
        before, (_, self._server) = self._server, (yield Locate())
        if before not in (None, self._server):  # a cursor means nothing to another server
            self._cursor, self._server = b"0", None
            return {}
        self._cursor = cursor
        fitting = self._count * _BYTES_PER_REPLY // max(1, sum(map(len, flat)))
        self._count = max(1, min(fitting, 4 * self._count, _MOST_FIELDS_PER_CALL))
        self.is_done = self._cursor == b"0"
        return paired(flat)

    def rest(self) -> Plan[dict[bytes, bytes]]:
        found: dict[bytes, bytes] = {}
        while not self.is_done:
            found |= yield from self.next_page()
        return found


def scan(connection: Connection, key: str, command: str = "HSCAN") -> Iterator[dict[bytes, bytes]]:
    pages = Scan(key, command)
    while not pages.is_done:
        yield connection.run(pages.next_page())


def whole(connection: Connection, key: str, command: str = "HSCAN") -> dict[bytes, bytes]:
    return connection.run(Scan(key, command).rest())


def estimated_bytes(connection: Connection, key: str) -> float:
    """Of the values, from a sample."""
    count, flat = connection.batch([("HLEN", key), ("HRANDFIELD", key, _SAMPLE, "WITHVALUES")])
    values = flat[1::2]
    return float(count * sum(map(len, values)) / max(1, len(values)))
