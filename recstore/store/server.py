"""What INFO tells of the server. A managed Redis may refuse the command; then nothing is known."""

import math
from typing import Any

from redis import RedisError, ResponseError

from recstore.errors import Incompatible
from recstore.store.failures import explained
from recstore.store.transport import Connection


def check_server(connection: Connection) -> None:
    info = _info(connection)
    if int(str(info.get("redis_version", 7)).partition(".")[0]) < 7:
        raise Incompatible(f"Redis {info['redis_version']} is too old; use Redis 7+ or Valkey")
    if info.get("cluster_enabled") and not connection.topology():
        raise Incompatible("in a Redis Cluster, recstore needs TCP and the command CLUSTER SLOTS")
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise Incompatible(
            f"Redis's maxmemory-policy is {policy}, which would silently drop records; "
            "set it to noeviction or one of the volatile-* policies"
        )


def free_bytes(connection: Connection) -> float:
    info = _info(connection)
    limit = info.get("maxmemory") or info.get("total_system_memory") or math.inf
    return float(limit - info.get("used_memory", 0))


def _info(connection: Connection) -> dict[str, Any]:
    try:
        return connection.client.info()
    except ResponseError:
        return {}
    except RedisError as error:
        raise explained(error) from error
