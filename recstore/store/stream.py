"""A namespace on a connection that blocks, as workers and commands use it."""

from collections.abc import Sequence

from recstore.store.formats.entries import Entry, Instruction
from recstore.store.keys import Keys
from recstore.store.outbox import Outbox
from recstore.store.state import State, read_state
from recstore.store.transport import Connection


class Stream:
    def __init__(self, connection: Connection, keys: Keys) -> None:
        self.connection, self.keys = connection, keys
        self.outbox = Outbox(keys, connection.timeout, connection.follows_failovers)

    def state(self, brief: bool = False) -> State:
        return self.connection.run(read_state(self.keys, brief))

    def append(self, entries: Sequence[Entry], limited: bool = True) -> str:
        return self.connection.run(self.outbox.append(entries, limited))

    def instruct(self, instruction: Instruction, changes_model: bool = False) -> str:
        return self.connection.run(self.outbox.instruct(instruction, changes_model))

    def drop_namespace(self) -> None:
        """In one step, which also fences the worker, since its token goes too."""
        self.connection.call("UNLINK", *self.keys.all())
