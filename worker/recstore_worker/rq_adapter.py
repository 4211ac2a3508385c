"""The worker as RQ sees it: listed by `rq info`, and taking jobs from its namespaces' queues.

A job is work that moves between workers. There is one: a worker that stops calls a standby to take
over at once. The stream holds all data, so a lost job costs only the wait for the next renewal.
"""

import logging
import os
import pickle
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout
from rq.job import Job
from rq.timeouts import TimerDeathPenalty

from recstore.errors import RecstoreError
from recstore_worker.rq_redis import open_for_rq

_TAKE_OVER = f"{__name__}.take_over"
_WORKER_TTL_SECONDS = 75  # RQ waits for a job 15 s less than this
_JOB_TTL_SECONDS = 10
_RETRY_SECONDS = 2.0


def queue_name(namespace: str) -> str:
    return f"recstore:{{{namespace}}}"


def take_over(claim: Callable[[], None]) -> None:
    claim()


class _KnownCalls:
    """Writes pickles, which the app's dashboard can show. Reads by comparing, never by loading."""

    _CALL: tuple[Any, ...] = (_TAKE_OVER, None, (), {})

    @staticmethod
    def dumps(value: Any, /) -> bytes:
        return pickle.dumps(value, protocol=5)

    @classmethod
    def loads(cls, data: bytes, /) -> Any:
        if data != cls.dumps(cls._CALL):
            raise PermissionError("a recstore worker runs only its own jobs")
        return cls._CALL


class _Job(Job):
    """Whatever a job on the queue says, it imports nothing and calls nothing else."""

    claim: Callable[[], None]
    success_callback = failure_callback = stopped_callback = None

    def send_webhooks(self, *_: Any, **__: Any) -> None:
        pass

    def _execute(self) -> None:
        if self.func_name == _TAKE_OVER:
            take_over(self.claim)


class _Worker(SimpleWorker):
    death_penalty_class = TimerDeathPenalty  # signals reach only the main thread


def call_standbys(url: str, namespaces: Sequence[str]) -> None:
    with suppress(RedisError, RecstoreError), open_for_rq(url) as redis:
        for namespace in namespaces:
            queue = Queue(queue_name(namespace), redis, serializer=_KnownCalls)
            # A job that vanished as it ended would break a dashboard that had just seen it run.
            queue.enqueue(_TAKE_OVER, ttl=_JOB_TTL_SECONDS, result_ttl=_JOB_TTL_SECONDS)


@contextmanager
def serving_jobs(
    url: str, name: str, namespaces: Sequence[str], claim: Callable[[], None]
) -> Iterator[None]:
    """From a thread, and not by `Worker.work`, which the app's `rq suspend` would stop."""
    # RQ's log would repeat, with tracebacks, each outage that the loop reports in one line.
    logging.getLogger("rq.worker").disabled = logging.getLogger("rq.job").disabled = True
    stopping, opened = threading.Event(), list[_Worker]()

    def serve() -> None:
        while not stopping.is_set():
            try:
                with open_for_rq(url) as redis:
                    opened[:] = [worker := _worker(redis, name, namespaces)]
                    while not stopping.is_set():
                        _take_job(worker, redis, claim)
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


def _worker(redis: Redis, name: str, namespaces: Sequence[str]) -> _Worker:
    worker = _Worker(
        list(map(queue_name, namespaces)),
        name,
        connection=redis,
        worker_ttl=_WORKER_TTL_SECONDS,
        job_class=_Job,
        serializer=_KnownCalls,
        prepare_for_work=False,
    )
    worker.hostname, worker.pid = socket.gethostname(), os.getpid()
    return worker


def _take_job(worker: _Worker, redis: Redis, claim: Callable[[], None]) -> None:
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
            job.claim = claim
            worker.execute_job(*found)
