"""The sync driver: finds a namespace's server, and runs plans on it."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import redis
from redis import exceptions

from recstore.errors import InvalidInput, RecstoreError
from recstore.store.cluster import Cluster
from recstore.store.failures import Moved, explained, is_pool_full
from recstore.store.link import Link, address_of
from recstore.store.plans import Address, Argument, Command, Locate, Pause, Plan, Topology
from recstore.store.sentinels import Sentinels
from recstore.store.url import TIMEOUT_SECONDS, open_redis

_Result = TypeVar("_Result")
RETRY_SECONDS = 0.005
MOVING_SECONDS = 0.02
POOL_ARGUMENTS = ("a command",) if redis.VERSION < (5, 3) else ()
"""What `get_connection` takes."""
_OTHER_NODE_SECONDS = 1


class Connection:
    """Borrows sockets from a redis-py pool, which may be the app's own.

    It bypasses that client's retries and decoding: a retry after a timeout could run a write twice,
    and records are not text. In a Cluster it goes to the node that has the keys with that `tag`.
    """

    def __init__(
        self, target: str | redis.Redis, timeout: float | None = None, tag: str | None = None
    ) -> None:
        self._client = client = open_redis(target, timeout) if isinstance(target, str) else target
        if not isinstance(client, redis.Redis):
            raise InvalidInput(
                "Client takes a URL or a redis.Redis; for a Cluster, give the URL of any node, and "
                "for asyncio, use AsyncClient"
            )
        pool, self._url = client.connection_pool, target if isinstance(target, str) else ""
        options = pool.connection_kwargs
        self.timeout: float = timeout or options.get("socket_timeout") or TIMEOUT_SECONDS
        self._patience = None if timeout == options.get("socket_timeout") else timeout
        self._spare: list[tuple[Any, Any]] = []
        """A socket kept from a pool of our own, whose bookkeeping costs a round trip's time."""
        self.sentinels: Sentinels | None = None
        self.cluster: Cluster | None = None
        self._nodes: dict[Address, redis.Redis] = {}
        if isinstance(pool, redis.SentinelConnectionPool) and pool.is_master:
            each = [Connection(sentinel).batch for sentinel in pool.sentinel_manager.sentinels]
            self.sentinels = sentinels = Sentinels(each, pool.service_name)
            if self._url:  # redis-py would go by the first Sentinel, which may lag
                pool.sentinel_manager.discover_master = lambda _: sentinels.topology().address
        elif self._url and tag and "path" not in options:
            seed = options.get("host", "localhost"), options.get("port", 6379)
            self._nodes[seed], self.cluster = client, Cluster(self._slots_at, seed, tag)

    @property
    def client(self) -> redis.Redis:
        """redis-py's own, for the server in use."""
        topology = self.cluster and self.cluster.topology()
        return self._node(topology.address) if topology else self._client

    def follows_failovers(self) -> bool:
        """For a Cluster, that is known after the first call."""
        return bool(self.sentinels or (self.cluster and self.cluster.known))

    def topology(self, is_urgent: bool = False) -> Topology | None:
        finder = self.sentinels or self.cluster
        return finder.topology(is_urgent) if finder else None

    def close(self) -> None:
        for client in {self._client, *self._nodes.values()} if self._url else ():
            client.connection_pool.disconnect()

    def run(self, plan: Plan[_Result]) -> _Result:
        """A step whose slot is moving is tried again, wherever that then is, until the timeout."""
        link: Link | None = None
        try:
            step: Any = next(plan)
            deadline = math.inf
            while True:
                resume: Any = plan.send
                reply: Any = []
                try:
                    if type(step) is Pause:
                        if link:
                            link.release()
                        link = None
                        time.sleep(step.seconds)
                    elif type(step) is Locate:
                        reply = self.topology(step.is_urgent), link and link.address
                    elif step:
                        link = link or self.link()
                        reply = link.ask(step)
                except RecstoreError as error:
                    resume, reply = plan.throw, error
                    if isinstance(error, Moved) and link and self.cluster:
                        link.release()
                        link, deadline = None, min(deadline, time.monotonic() + self.timeout)
                        if time.monotonic() < deadline:
                            time.sleep(MOVING_SECONDS)
                            continue
                step, deadline = resume(reply), math.inf
        except StopIteration as finished:
            return finished.value
        finally:
            plan.close()
            if link:
                link.release()

    def call(self, *command: Argument) -> Any:
        return self.batch((command,))[0]

    def batch(self, commands: Sequence[Command]) -> list[Any]:
        return self.run(_asking(commands))

    def link(self) -> Link:
        topology, pool = self.topology(), self._client.connection_pool
        if topology and self.cluster:
            pool = self._node(topology.address).connection_pool
        try:
            socket = self._next_free_socket(pool)
            if topology and self.sentinels and topology.address != address_of(socket):
                try:
                    socket.disconnect()
                    socket.connect_to(topology.address)
                except BaseException:
                    pool.release(socket)
                    raise
        except exceptions.RedisError as error:
            if topology and self.cluster:
                self.cluster.doubt(topology.address, explained(error))
            raise explained(error) from error
        return Link(socket, partial(self._give_back, pool), self._patience)

    def _node(self, address: Address) -> redis.Redis:
        if address not in self._nodes:
            self._nodes.setdefault(address, open_redis(self._url, self.timeout, address))
        return self._nodes[address]

    def _slots_at(self, address: Address) -> Any:
        """Once others are known, a node that hangs is soon passed over."""
        pool, patience = self._node(address).connection_pool, self._patience
        if self.follows_failovers():
            patience = min(self.timeout, _OTHER_NODE_SECONDS)
        try:
            socket = self._next_free_socket(pool)
        except exceptions.RedisError as error:
            raise explained(error) from error
        with Link(socket, lambda *_: pool.release(socket), patience) as link:
            return link.ask([("CLUSTER", "SLOTS")])[0]

    def _give_back(self, pool: Any, socket: Any, failure: RecstoreError | None) -> None:
        if failure and self.cluster:
            self.cluster.doubt(address_of(socket), failure)
        if self._url and not (self.sentinels or self._spare):
            self._spare.append((pool, socket))
        else:
            pool.release(socket)

    def _next_free_socket(self, pool: Any) -> Any:
        with suppress(IndexError):
            owner, socket = self._spare.pop()
            with suppress(exceptions.RedisError, OSError):
                # There is something to read only if Redis has closed it.
                if owner is pool and socket.pid == os.getpid() and not socket.can_read():
                    return socket
            owner.release(socket)
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                return pool.get_connection(*POOL_ARGUMENTS)
            except exceptions.ConnectionError as error:
                if not is_pool_full(error) or time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)


def _asking(commands: Sequence[Command]) -> Plan[list[Any]]:
    replies: list[Any] = yield commands
    return replies
