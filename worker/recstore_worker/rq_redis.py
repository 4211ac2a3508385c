"""The Redis client that RQ gets. In a Cluster, all of RQ's keys must share a slot."""

from contextlib import closing
from typing import Any

from redis import Redis
from redis.connection import HiredisRespSerializer

from recstore.store.transport import Connection
from recstore.store.url import open_redis

_TAG = "recstore"
_PREFIX, _TAGGED = "rq:", f"rq:{{{_TAG}}}:"


class _Tagging(HiredisRespSerializer):
    """RQ has no setting for the names of its keys."""

    def pack(self, *words: Any) -> Any:
        return super().pack(*map(_tagged, words))


def open_for_rq(url: str) -> Redis:
    """It stays with one node of a Cluster, so open another after a failure."""
    with closing(Connection(url, tag=_TAG)) as connection:
        topology = connection.cluster and connection.cluster.topology()
    if not topology:
        return open_redis(url)
    redis = open_redis(url, node=topology.address)
    redis.connection_pool.connection_kwargs["command_packer"] = _Tagging()
    redis.set_response_callback("BLPOP", lambda found, **_: found and _untagged(*found))
    return redis


def _tagged(word: Any) -> Any:
    is_key = isinstance(word, str) and word.startswith(_PREFIX)
    return _TAGGED + word.removeprefix(_PREFIX) if is_key else word


def _untagged(queue: bytes, job: bytes) -> tuple[bytes, bytes]:
    return queue.replace(_TAGGED.encode(), _PREFIX.encode(), 1), job
