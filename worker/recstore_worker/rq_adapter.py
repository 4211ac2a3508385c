"""The worker as RQ sees it: listed by `rq info`, and taking jobs from its namespaces' queues.

A job is work that moves between workers: a share of a round of refreshing, or a call to take over
from a worker that stops. What there is to do stands in the namespace's keys, so a job has no
arguments, and one that is lost or run twice costs only time.
"""

import logging
import os
import pickle
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout
from rq.job import Job
from rq.timeouts import TimerDeathPenalty

from recstore.errors import RecstoreError
from recstore_worker.rq_redis import open_for_rq

_TAKE_OVER = f"{__name__}.take_over"
_REFRESH = f"{__name__}.refresh"
_WORKER_TTL_SECONDS = 75  # RQ waits for a job 15 s less than this
_JOB_TTL_SECONDS = 10
_RETRY_SECONDS = 2.0


def queue_name(namespace: str) -> str:
    return f"recstore:{{{namespace}}}"


def refresh_queue_name(namespace: str) -> str:
    return f"{queue_name(namespace)}:refresh"


class Duties(NamedTuple):
    claim: Callable[[], None]
    take_share: Callable[[str], None] | None
    """None in a cold worker."""


def take_over(duties: Duties) -> None:
    duties.claim()


def refresh(duties: Duties, namespace: str) -> None:
    if duties.take_share:
        with suppress(RecstoreError):  # the holder does what is left
            duties.take_share(namespace)


class _KnownCalls:
    """Writes pickles, which the app's dashboard can show. Reads by comparing, never by loading."""

    _CALLS: tuple[Any, ...] = tuple((name, None, (), {}) for name in (_TAKE_OVER, _REFRESH))

    @staticmethod
    def dumps(value: Any, /) -> bytes:
        return pickle.dumps(value, protocol=5)

    @classmethod
    def loads(cls, data: bytes, /) -> Any:
        for call in cls._CALLS:
            if data == cls.dumps(call):
                return call
        raise PermissionError("a recstore worker runs only its own jobs")


class _Job(Job):
    """Whatever a job on the queue says, it imports nothing and calls nothing else."""

    duties: Duties
    success_callback = failure_callback = stopped_callback = None

    def send_webhooks(self, *_: Any, **__: Any) -> None:
        pass

    def _execute(self) -> None:
        if self.func_name == _TAKE_OVER:
            take_over(self.duties)
        elif self.func_name == _REFRESH:
            refresh(self.duties, self.origin.partition("{")[2].partition("}")[0])


class _Worker(SimpleWorker):
    death_penalty_class = TimerDeathPenalty  # signals reach only the main thread


def call_standbys(url: str, namespaces: Sequence[str]) -> None:
    _enqueue(url, _TAKE_OVER, list(map(queue_name, namespaces)))


def offer_shares(url: str, namespace: str, count: int) -> bool:
    return _enqueue(url, _REFRESH, [refresh_queue_name(namespace)] * count)


def _enqueue(url: str, function: str, queues: Sequence[str]) -> bool:
    with (
        suppress(RedisError, RecstoreError),
        open_for_rq(url) as redis,
        redis.pipeline() as together,
    ):
        # A job that vanished as it ended would break a dashboard that had just seen it run.
        lasting = {"ttl": _JOB_TTL_SECONDS, "result_ttl": _JOB_TTL_SECONDS}
        for name in queues:
            queue = Queue(name, redis, serializer=_KnownCalls)
            queue.enqueue_many([Queue.prepare_data(function, timeout=-1, **lasting)], together)  # type: ignore[arg-type]
        together.execute()
        return True
    return False


@contextmanager
def serving_jobs(url: str, name: str, namespaces: Sequence[str], duties: Duties) -> Iterator[None]:
    """From a thread, and not by `Worker.work`, which the app's `rq suspend` would stop."""
    # RQ's log would repeat, with tracebacks, each outage that the loop reports in one line.
    logging.getLogger("rq.worker").disabled = logging.getLogger("rq.job").disabled = True
    queues = list(map(queue_name, namespaces))
    queues += map(refresh_queue_name, namespaces if duties.take_share else ())
    stopping, opened = threading.Event(), list[_Worker]()

    def serve() -> None:
        while not stopping.is_set():
            try:
                with open_for_rq(url) as redis:
                    opened[:] = [worker := _worker(redis, name, queues)]
                    while not stopping.is_set():
                        _take_job(worker, redis, duties)
            except Exception:  # Redis is away or full, or keeps this user from RQ's keys
                stopping.wait(_RETRY_SECONDS)

    thread = threading.Thread(target=serve, name="recstore-rq", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        for worker in opened.copy():
            worker.connection.connection_pool.disconnect()  # ends the wait for a job
            thread.join(_RETRY_SECONDS)
            with suppress(RedisError):
                worker.register_death()
                worker.connection.unlink(worker.key)


def _worker(redis: Redis, name: str, queues: list[str]) -> _Worker:
    worker = _Worker(
        queues,
        name,
        connection=redis,
        worker_ttl=_WORKER_TTL_SECONDS,
        job_class=_Job,
        serializer=_KnownCalls,
        prepare_for_work=False,
    )
    worker.hostname, worker.pid = socket.gethostname(), os.getpid()
    return worker


def _take_job(worker: _Worker, redis: Redis, duties: Duties) -> None:
    if not redis.hexists(worker.key, "birth"):  # also after Redis lost or evicted it
        redis.unlink(worker.key)
        worker.register_birth()
        worker.set_state("idle")
        # `rq info` finds workers by their queues, which may never have had a job.
        redis.sadd(Queue.redis_queues_keys, *worker.queue_keys())
    worker.heartbeat()
    with suppress(DequeueTimeout):
        found = Queue.dequeue_any(worker.queues, worker.dequeue_timeout, redis, _Job, _KnownCalls)
        if found and isinstance(job := found[0], _Job):
            job.duties = duties
            worker.execute_job(*found)
