"""Bulk writes go in transactions, which must be fenced as the script is."""

import numpy as np
import pytest

from recstore import Unavailable
from recstore.domain.rows import Numbering
from recstore.store.failures import Fenced
from recstore.store.formats.fields_writer import FieldNames
from recstore.store.formats.names_writer import Values
from recstore.store.keys import Keys
from recstore.store.transport import Connection
from recstore.store.writer import Writer

KEYS, COUNT = Keys("default"), 3000
NAMES = [f"é\r\n{n}" for n in range(COUNT)]
SIZES = np.arange(COUNT) % 1200  # some are empty, and so deleted


@pytest.fixture
def server(start):
    server = start.server()
    server.redis.hset(KEYS.state, "holder", "me")
    return server


def write(server, between_calls=lambda: None):
    numbering = Numbering()
    owners, ends = numbering.numbers(NAMES), np.concatenate([[0], SIZES.cumsum()])
    values = Values(np.full(ends[-1], ord("x"), np.uint8), ends)
    writer = Writer(KEYS, "me", "", between_calls)
    with Connection(server.url).link() as link, writer.session(link):
        writer.put_values(KEYS.recs, FieldNames(numbering), owners, values)


@pytest.mark.parametrize(
    "hindrance",
    [
        "PING",
        "ACL SETUSER default -multi",
        "ACL SETUSER default -watch",
        "CONFIG SET maxmemory 1",
    ],
)
def test_every_field_arrives(server, hindrance):
    server.redis.hset(KEYS.recs, NAMES[1200], "old")
    server.redis.execute_command(*hindrance.split())
    write(server)
    expected = {name.encode(): b"x" * size for name, size in zip(NAMES, SIZES, strict=True) if size}
    assert server.redis.hgetall(KEYS.recs) == expected


def test_a_renewal_between_calls_loses_nothing(server):
    write(server, lambda: server.redis.hincrby(KEYS.state, "renewals"))
    assert server.redis.hlen(KEYS.recs) == np.count_nonzero(SIZES)


@pytest.mark.parametrize("hindrance", ["PING", "ACL SETUSER default -multi"])
@pytest.mark.parametrize("field", ["holder", "token"])
def test_nothing_is_written_after_a_takeover(server, field, hindrance):
    server.redis.execute_command(*hindrance.split())
    written = []

    def take_over():
        if not written:
            swap = server.redis.pipeline(transaction=False).hset(KEYS.state, field, "another")
            written.append(swap.hlen(KEYS.recs).execute()[1])

    with pytest.raises(Fenced):
        write(server, take_over)
    assert server.redis.hlen(KEYS.recs) == written[0] < COUNT / 2


def test_a_key_of_another_type_is_named(server):
    server.redis.set(KEYS.recs, "text")
    with pytest.raises(Unavailable, match="WRONGTYPE"):
        write(server)
