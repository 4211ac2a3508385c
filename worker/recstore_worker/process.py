"""`recstore worker`: the loop on the main thread, and RQ beside it."""

import logging
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from recstore.errors import Unavailable
from recstore.store.transport import Connection
from recstore_worker.leases import Identity
from recstore_worker.loop import Loop
from recstore_worker.rq_adapter import Duties, serving_jobs
from recstore_worker.warm_up import warm_up

log = logging.getLogger(__name__)

_START_SECONDS = 10
_RETRY_SECONDS = 0.5
_IDLE_READ_SECONDS = 10
_FOLLOW_SECONDS = 0.1


def work(url: str, namespaces: Sequence[str], is_warm: bool) -> None:
    """Serve until SIGTERM or SIGINT."""
    me, loops, stopping = Identity(is_warm), list[Loop](), threading.Event()

    def stop(*_: object) -> None:
        stopping.set()
        for loop in loops:
            loop.is_stopping = True

    def claim() -> None:
        for loop in loops:
            loop.leases.claim()

    def take_share(name: str) -> None:
        loops[namespaces.index(name) if is_cluster else 0].take_share(name)

    def keep_warm() -> None:
        while not stopping.wait(_FOLLOW_SECONDS):
            for loop in loops:
                loop.keep_warm()

    def serve(loop: Loop) -> None:
        try:
            while not stopping.is_set():
                loop.turn(_IDLE_READ_SECONDS)
        finally:
            stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    # One read cannot span the slots of a Cluster, so there each namespace has its own thread.
    is_cluster = _await_redis(url, namespaces[0], stopping)
    groups = [[name] for name in namespaces] if is_cluster else [list(namespaces)]
    with ExitStack() as stack:
        loops += (stack.enter_context(Loop(url, group, me=me)) for group in groups)
        stack.enter_context(
            serving_jobs(url, me.name, namespaces, Duties(claim, take_share if is_warm else None))
        )
        log.info("worker %s serves %s", me.name, ", ".join(namespaces))
        warm_up()
        threading.Thread(target=keep_warm, name="recstore-follower", daemon=True).start()
        others = stack.enter_context(ThreadPoolExecutor(len(loops))).map(serve, loops[1:])
        serve(loops[0])
        list(others)
    log.info("worker stopped")


def _await_redis(url: str, namespace: str, stopping: threading.Event) -> bool:
    """Tells if it is a Cluster. Redis may be starting too; one that stays away is a wrong URL."""
    deadline = time.monotonic() + _START_SECONDS
    with closing(Connection(url, tag=namespace)) as connection:
        while True:
            try:
                connection.call("PING")
                return bool(connection.cluster and connection.cluster.known)
            except Unavailable:
                if time.monotonic() > deadline or stopping.is_set():
                    raise
                time.sleep(_RETRY_SECONDS)
