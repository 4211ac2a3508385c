"""The two RQ jobs. They are wake-ups: the stream holds the work, so losing one loses nothing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rq.job import Job

from recstore.errors import Incompatible, RecstoreError
from recstore_worker.service import Service

log = logging.getLogger(__name__)

_LINGER_SECONDS = 2.0
_LONGEST_JOB_SECONDS = 30.0
_BLOCK_SECONDS = 0.25
_RETRY_SECONDS = 0.5


class Shift:
    """One process's time at work."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.stopping = threading.Event()
        self.failure: Incompatible | None = None
        self._last_complaint = ""

    @contextmanager
    def riding_out_errors(self) -> Iterator[None]:
        try:
            yield
            self._last_complaint = ""
        except Incompatible as error:
            self.failure = error
            self.stopping.set()
        except Exception as error:
            if str(error) != self._last_complaint:
                log.error("%s; retrying", error, exc_info=not isinstance(error, RecstoreError))
            self._last_complaint = str(error)
            self.stopping.wait(_RETRY_SECONDS)

    def drain(self) -> None:
        """Apply events, and linger while more keep coming."""
        started = last_event = time.monotonic()
        with self.riding_out_errors():
            while not self.stopping.is_set():
                if self.service.turn(_BLOCK_SECONDS):
                    last_event = time.monotonic()
                if time.monotonic() > min(
                    last_event + _LINGER_SECONDS, started + _LONGEST_JOB_SECONDS
                ):
                    return

    def refresh(self) -> None:
        """Bring other users' lists up to date, until that is done or an event arrives."""
        with self.riding_out_errors():
            while not self.stopping.is_set() and self.service.has_duty():
                if self.service.turn(0):
                    return


def drain(shift: Shift) -> None:
    shift.drain()


def refresh(shift: Shift) -> None:
    shift.refresh()


JOBS: dict[str, Callable[[Shift], None]] = {
    f"{__name__}.{job.__name__}": job for job in (drain, refresh)
}


class WakeUp(Job):
    """Whatever a job on the queue says, it imports nothing and calls nothing but `JOBS`."""

    shift: Shift

    success_callback = failure_callback = stopped_callback = None

    def send_webhooks(self, *_: Any, **__: Any) -> None:
        pass

    def _execute(self) -> None:
        if (job := JOBS.get(str(self.func_name))) is None:
            log.warning("refused job %s, which is not one of recstore's", self.id)
            raise PermissionError("a recstore worker runs only its own drain and refresh jobs")
        job(self.shift)
