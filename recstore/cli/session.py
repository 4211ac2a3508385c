"""What one command works with: a Redis, a namespace, and a worker if none is alive."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from recstore.cli.output import note, print_json
from recstore.client.client import Client
from recstore.environment import Environment
from recstore.errors import InvalidInput
from recstore.store.formats import FORMAT
from recstore.store.formats.entries import Instruction, Position
from recstore.store.keys import Keys
from recstore.store.state import State
from recstore.store.waiting import Visibility, call_for_refresh, timed_out

if TYPE_CHECKING:
    from recstore_worker.loop import Loop

_POLL_SECONDS = 0.01
_CALL_SECONDS = 0.5


class Session:
    def __init__(self, url: str | None, namespaces: list[str] | None, as_json: bool) -> None:
        self.environment = Environment()
        self._url = url or self.environment.url
        named = namespaces or [self.environment.namespace]
        checked = (Keys(name).namespace for names in named for name in names.split(","))
        self.namespaces = list(dict.fromkeys(checked))
        self.as_json = as_json
        self._exits = ExitStack()
        self._expected: list[str] = []
        self._stand_in: Loop | None = None
        self._preparation: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    @property
    def is_embedded(self) -> bool:
        return not self._url

    @cached_property
    def url(self) -> str:
        if self._url:
            return self._url
        from recstore.store.embedded.server import embedded_server

        return self._exits.enter_context(embedded_server(self.environment.dir.resolve(), note))

    @cached_property
    def client(self) -> Client:
        if len(self.namespaces) > 1:
            raise InvalidInput("only `worker`, `serve` and `up` take several namespaces")
        return self._exits.enter_context(Client(self.url, self.namespaces[0]))

    def show(self, value: Any, for_people: Callable[[], None]) -> None:
        if self.as_json:
            print_json(value)
        else:
            for_people()

    def expect(self, receipt: str) -> None:
        """The next `await_fresh` raises if Redis has lost this write."""
        self._expected.append(receipt)

    def await_fresh(
        self, receipt: str | None = None, timeout: float = math.inf, everyone: bool = True
    ) -> None:
        """Until all is fresh up to the receipt, or up to the last event so far.

        A command that writes does not wait for `everyone`, only for the active users.
        """
        stream, deadline = self.client.stream, time.monotonic() + timeout
        state = stream.state()
        # Work that no entry stands for has no watermark to wait for, so it is given an entry.
        is_unmarked = state.format < FORMAT or (not state.is_fresh and state.fresh >= state.newest)
        if not receipt and (state.settings.retention_days or state.is_due or is_unmarked):
            receipt = stream.instruct(Instruction(name="expire"))
        if receipt:
            self.expect(receipt)
        target = Position.parse(receipt) if receipt else state.newest
        while self._expected:
            visibility = Visibility(stream.outbox, self._expected.pop())
            self._work_until(partial(self._is_visible, visibility), deadline, timeout)
        called_at = -math.inf

        def is_done(now: State) -> bool:
            nonlocal called_at
            # A stand-in leaves no worker behind who would see to the dormant users.
            reached = now.fresh if everyone or self._stand_in else now.followed
            if now.is_fresh or reached >= target:
                return True
            if time.monotonic() > called_at + _CALL_SECONDS and not self._stand_in:
                called_at = time.monotonic()
                stream.connection.run(call_for_refresh(stream.keys, target, everyone))
            return False

        self._work_until(is_done, deadline, timeout)

    def prepare_stand_in(self) -> None:
        """If no worker is alive, start numba in the background, while a file is read."""

        def load() -> None:
            from recstore_worker.warm_up import start_numba

            start_numba()

        if not self.client.stream.state(brief=True).workers:
            self._preparation = threading.Thread(target=load)
            self._preparation.start()

    def drain(self, most_pending: int) -> None:
        self._work_until(lambda now: now.pending <= most_pending, math.inf, math.inf)

    def _work_until(
        self, is_done: Callable[[State], bool], deadline: float, timeout: float
    ) -> None:
        stream = self.client.stream
        while not is_done(state := stream.state(brief=True)):
            if time.monotonic() > deadline:
                raise stream.connection.run(timed_out(stream.outbox, timeout))
            if self._stand_in:
                self._stand_in.turn(_POLL_SECONDS)
            elif state.has_able_worker:
                time.sleep(_POLL_SECONDS)
            else:
                if self._preparation:
                    self._preparation.join()
                from recstore_worker.loop import Loop

                loop = Loop(self.url, self.namespaces, is_eager=True)
                self._stand_in = self._exits.enter_context(loop)

    def _is_visible(self, visibility: Visibility, _: State) -> bool:
        return self.client.stream.connection.run(visibility.poll(0))
