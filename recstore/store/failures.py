"""From redis-py's errors to recstore's."""

import redis
from redis import exceptions

from recstore.errors import RecstoreError, StoreFull, Unavailable
from recstore.store.formats import newer_format

_MOVES = {
    "MovedError": "MOVED",
    "AskError": "ASK",
    "TryAgainError": "TRYAGAIN",
    "ClusterDownError": "CLUSTERDOWN",
}


class Fenced(RecstoreError):
    """This worker may not write: it lost the lease, or its cache no longer matches Redis."""


class Refused(Unavailable):
    """Redis answered with an error, or nothing was sent."""


class Moved(Refused):
    """In a Cluster: the namespace's slot is on its way, is elsewhere, or has no primary."""

    address: tuple[str, int] | None = None


def is_pool_full(error: exceptions.RedisError) -> bool:
    """Only recent releases of redis-py have a class for it."""
    return str(error) == "Too many connections"


def explained(error: exceptions.RedisError) -> RecstoreError:
    code, _, detail = str(error).partition(" ")
    # Recent releases of redis-py turn these codes into classes.
    kind = _MOVES.get(type(error).__name__, code)
    if kind in _MOVES.values():
        moved = Moved(
            "the Redis Cluster has moved this namespace, is moving it, or is down; try again. To "
            "follow such moves, a client needs a URL, and a user who may run CLUSTER SLOTS"
        )
        if kind == "MOVED":
            host, _, port = str(error).split()[-1].rpartition(":")
            moved.address = host, int(port)
        return moved
    if code == "FENCED":
        return Fenced(detail)
    if code == "FORMAT":
        return newer_format(detail)
    if code == "BACKLOG":
        return StoreFull(
            f"this would put more than {int(detail):,} events in the backlog; check that "
            "`recstore worker` is running, or raise the max_backlog setting"
        )
    if isinstance(error, exceptions.OutOfMemoryError):
        return StoreFull(
            "Redis is at its maxmemory; let a worker drain the backlog, or give it more memory"
        )
    if isinstance(error, exceptions.ResponseError | exceptions.AuthenticationError):
        return Refused(
            f"Redis refused a command: {error}. recstore needs Redis 7+ or Valkey, a user who "
            "may run scripts, and for writing, the primary"
        )
    if isinstance(error, redis.sentinel.MasterNotFoundError):  # its text lists connections' options
        return Unavailable("cannot reach Redis: Sentinel says that the primary is down")
    cause = str(error).rstrip(".")
    return Unavailable(f"cannot reach Redis: {cause}. Check that it runs, and RECSTORE_URL")
