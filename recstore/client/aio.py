"""The Python interface, for asyncio."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from recstore.client.calls import Calls
from recstore.client.target import located
from recstore.store.async_transport import AsyncConnection
from recstore.store.outbox import Outbox
from recstore.store.plans import Plan

if TYPE_CHECKING:
    from redis.asyncio import Redis

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _awaitable(
    call: Callable[Concatenate[Calls, _Arguments], Plan[_Result]],
) -> Callable[Concatenate["AsyncClient", _Arguments], Coroutine[Any, Any, _Result]]:
    @wraps(call)
    async def run(
        self: "AsyncClient", /, *given: _Arguments.args, **named: _Arguments.kwargs
    ) -> _Result:
        return await self.run(call(self.calls, *given, **named))

    return run


class AsyncClient:
    """`Client`'s methods, awaitable. Share it between the tasks of one event loop."""

    def __init__(
        self,
        url: "str | Redis | None" = None,
        namespace: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """As for `Client`. It connects at the first call, so it can be made outside a loop."""
        target, keys = located(url, namespace, timeout)
        self._connection = connection = AsyncConnection(target, timeout, keys.namespace)
        self.run = connection.run
        self.calls = Calls(Outbox(keys, connection.timeout, connection.follows_failovers))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """A Redis connection that was passed in stays open."""
        await self._connection.close()

    push = _awaitable(Calls.push)
    push_many = _awaitable(Calls.push_many)
    remove = _awaitable(Calls.remove)
    forget_user = _awaitable(Calls.forget_user)
    delete_item = _awaitable(Calls.delete_item)
    merge_user = _awaitable(Calls.merge_user)
    set_item = _awaitable(Calls.set_item)
    settings = _awaitable(Calls.settings)
    configure = _awaitable(Calls.configure)
    wait = _awaitable(Calls.wait)
    recommend = _awaitable(Calls.recommend)
    recommend_many = _awaitable(Calls.recommend_many)
    similar = _awaitable(Calls.similar)
    next = _awaitable(Calls.next)
    popular = _awaitable(Calls.popular)
    latest = _awaitable(Calls.latest)
    again = _awaitable(Calls.again)
    similar_users = _awaitable(Calls.similar_users)
    history = _awaitable(Calls.history)
    explain = _awaitable(Calls.explain)
