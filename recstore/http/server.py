"""Listens, and runs the app under uvicorn."""

import errno
import socket

import uvicorn

from recstore.client.aio import AsyncClient
from recstore.errors import RecstoreError
from recstore.http.app import create_app
from recstore.http.guards import is_loopback

DEFAULT_PORT = 8000


def listen(host: str, port: int | None, key: str | None) -> socket.socket:
    """With no port given: the default one or, on this machine, any free one if that is taken."""
    if not key and not is_loopback(host):
        raise RecstoreError(
            f"refusing to listen on {host or 'all addresses'} without a key, since anyone could "
            "read and erase users' data; set RECSTORE_API_KEY"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE and is_loopback(host):
            return listen(host, 0, key)
        raise RecstoreError(f"cannot listen: {error.strerror}; check --host and --port") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(url: str, namespaces: list[str], key: str | None) -> uvicorn.Server:
    clients = {namespace: AsyncClient(url, namespace) for namespace in namespaces}
    # No access log: it would keep the ids of users who are later forgotten.
    config = uvicorn.Config(
        create_app(clients, key),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)
