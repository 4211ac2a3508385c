"""The Python interface, for programs that block."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from redis import Redis

from recstore.client.calls import Calls
from recstore.client.target import located
from recstore.store.plans import Plan
from recstore.store.stream import Stream
from recstore.store.transport import Connection

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _blocking(
    call: Callable[Concatenate[Calls, _Arguments], Plan[_Result]],
) -> Callable[Concatenate["Client", _Arguments], _Result]:
    @wraps(call)
    def run(self: "Client", /, *given: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        return self._connection.run(call(self.calls, *given, **named))

    return run


class Client:
    """Pushes events and reads lists. It is safe to share between threads."""

    def __init__(
        self,
        url: str | Redis | None = None,
        namespace: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """With no URL: RECSTORE_URL, or else an embedded server that is already running.

        A call raises Unavailable if Redis leaves it without an answer for `timeout` seconds.
        """
        target, keys = located(url, namespace, timeout)
        self._connection = Connection(target, timeout, keys.namespace)
        self.stream = Stream(self._connection, keys)
        self.calls = Calls(self.stream.outbox)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A Redis connection that was passed in stays open."""
        self._connection.close()

    push = _blocking(Calls.push)
    push_many = _blocking(Calls.push_many)
    remove = _blocking(Calls.remove)
    forget_user = _blocking(Calls.forget_user)
    delete_item = _blocking(Calls.delete_item)
    merge_user = _blocking(Calls.merge_user)
    set_item = _blocking(Calls.set_item)
    settings = _blocking(Calls.settings)
    configure = _blocking(Calls.configure)
    wait = _blocking(Calls.wait)
    recommend = _blocking(Calls.recommend)
    recommend_many = _blocking(Calls.recommend_many)
    similar = _blocking(Calls.similar)
    next = _blocking(Calls.next)
    popular = _blocking(Calls.popular)
    latest = _blocking(Calls.latest)
    again = _blocking(Calls.again)
    similar_users = _blocking(Calls.similar_users)
    history = _blocking(Calls.history)
    explain = _blocking(Calls.explain)
