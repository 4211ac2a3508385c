"""From a URL to a redis-py client that never retries. No error here repeats part of the URL."""

import re
from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.connection import SSLConnection, parse_url, to_bool
from redis.retry import Retry

from recstore.errors import InvalidInput

TIMEOUT_SECONDS = 5
_SENTINEL_TIMEOUT_SECONDS = 1
_SENTINEL_PORT = 26379
_SENTINEL_URL = re.compile(r"(rediss?)\+sentinel://([^/?]*@)?([^/?]+)/([^/?]+)(.*)", re.DOTALL)
_SHAPE = "it must begin with redis://, rediss://, unix:// or redis+sentinel://host:port/service"
_ESCAPES = "in a password, write / ? # @ [ ] as %2F %3F %23 %40 %5B %5D"

_TIMEOUTS = ("socket_timeout", "socket_connect_timeout")
_DEFAULTS = dict.fromkeys(_TIMEOUTS, TIMEOUT_SECONDS) | {"max_connections": 2**31}
# Replies are parsed in one shape, and a retry after a timeout could run a write twice.
_FIXED = {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}


def open_redis(
    url: str, timeout: float | None = None, node: tuple[str, int] | None = None
) -> redis.Redis:
    """With a `node`, the same login and options are used for that address."""
    timeouts: dict[str, Any] = dict.fromkeys(_TIMEOUTS, timeout) if timeout else {}
    try:
        if match := _SENTINEL_URL.fullmatch(url):
            client = _open_primary(timeouts, *match.groups(""))
        else:
            options: dict[str, Any] = (
                _options(url) | timeouts | dict(zip(("host", "port"), node or (), strict=False))
            )
            client = redis.Redis(connection_pool=redis.ConnectionPool(**options))
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)  # refuses options that it does not know
    except InvalidInput:
        raise
    except ValueError:
        raise _invalid(f"its host, its port or an option cannot be read; {_ESCAPES}") from None
    except (TypeError, redis.RedisError):
        raise _invalid("it has an option that redis-py does not take") from None
    return client


def open_async_pool(url: str, primary: tuple[str, int] | None) -> Any:
    """For a URL that `open_redis` takes. Its sockets have no timeout: the driver keeps the time."""
    if match := _SENTINEL_URL.fullmatch(url):
        scheme, login, *_, rest = match.groups("")
        url = f"{scheme}://{login}{rest}"
    options = {name: value for name, value in _options(url).items() if "sentinel_" not in name}
    options |= dict.fromkeys(_TIMEOUTS) | {"retry": AsyncRetry(NoBackoff(), 0)}
    if primary:
        options["host"], options["port"] = primary
    kind = options.get("connection_class", redis.Connection).__name__
    return redis.asyncio.ConnectionPool(
        **options | {"connection_class": getattr(redis.asyncio, kind)}
    )


def _options(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    if parts.scheme not in ("redis", "rediss", "unix") or "://" not in url:
        raise _invalid(_SHAPE)
    # Else the start of the password would be taken for the address, and appear in errors.
    names = (option.partition("=")[0] for option in parts.query.split("&"))
    if parts.scheme != "unix" and "@" in "".join((parts.path, parts.fragment, *names)):
        raise _invalid(_ESCAPES)
    options: dict[str, Any] = _DEFAULTS | parse_url(url) | _FIXED
    if to_bool(options.pop("ssl", None)):
        options["connection_class"] = SSLConnection
    return options


def _open_primary(
    timeouts: dict[str, Any], scheme: str, login: str, hosts: str, service: str, rest: str
) -> redis.Redis:
    if "@" in service:
        raise _invalid(_ESCAPES)
    options = _options(f"{scheme}://{login}{rest}") | timeouts
    uses_tls = options.pop("connection_class", None) is SSLConnection
    toward_sentinels = _FIXED | {
        "socket_timeout": _SENTINEL_TIMEOUT_SECONDS,
        "socket_connect_timeout": _SENTINEL_TIMEOUT_SECONDS,
        "max_connections": _DEFAULTS["max_connections"],
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
    }
    if to_bool(options.pop("sentinel_ssl", uses_tls)):
        tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
        toward_sentinels |= tls | {"ssl": True}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinel = redis.Sentinel(
        [(address.hostname or "", address.port or _SENTINEL_PORT) for address in addresses],
        sentinel_kwargs=toward_sentinels,
    )
    primary: redis.Redis = sentinel.master_for(service, ssl=uses_tls, **options)
    return primary


def _invalid(cause: str) -> InvalidInput:
    return InvalidInput(f"the Redis URL is not valid: {cause}")
