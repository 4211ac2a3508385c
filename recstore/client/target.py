"""Which Redis and which namespace a client is for."""

import math
from numbers import Real
from typing import TypeVar

from recstore.environment import Environment
from recstore.errors import InvalidInput, Unavailable
from recstore.store.embedded.location import embedded_url
from recstore.store.keys import Keys

_Redis = TypeVar("_Redis")


def located(
    url: str | _Redis | None, namespace: str | None, timeout: float | None
) -> tuple[str | _Redis, Keys]:
    if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout < math.inf):
        raise InvalidInput(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if not url or namespace is None:
        environment = Environment()
        namespace = environment.namespace if namespace is None else namespace
        url = url or environment.url or embedded_url(environment.dir)
        if url is None:
            raise Unavailable(
                "no Redis is named and no embedded server runs in "
                f"{environment.dir.resolve()}; set RECSTORE_URL, or run `recstore up`"
            )
    return url, Keys(namespace)
