"""New settings are built and published before they are stored, so none can stop a namespace."""

import logging

from recstore.domain.settings import Settings, Stage
from recstore.errors import InvalidInput, RecstoreError
from recstore.model.view import View
from recstore.store.formats.entries import Instruction, Position
from recstore.store.formats.progress import Mark, Progress
from recstore.store.hashes import estimated_bytes
from recstore.store.server import free_bytes
from recstore.store.transport import Connection
from recstore.store.writer import Writer
from recstore_worker.health import summary_of
from recstore_worker.publish import Publisher
from recstore_worker.stored import Stored

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_ERROR_OF_ESTIMATES = 0.25
_DIED = "a worker stopped each time that it tried, as it would if it ran out of memory"


class MustReload(Exception):
    """The model in memory is no longer that of the stored settings."""


class Reconfigurer:
    def __init__(
        self,
        connection: Connection,
        writer: Writer,
        stored: Stored,
        publisher: Publisher,
        progress: Progress,
    ) -> None:
        self._connection, self._writer, self._progress = connection, writer, progress
        self._stored, self._publisher = stored, publisher

    def apply(self, instruction: Instruction, position: Position, queued: int) -> None:
        """Raises InvalidInput, having changed nothing, if the settings are refused."""
        engine, progress = self._stored.engine, self._progress
        attempts = progress.attempts.at(position)
        if attempts and progress.attempted_by == self._writer.holder and not progress.failure:
            attempts -= 1  # this worker lived through it, so it only lost Redis or the lease
        try:
            old = engine.settings
            new = old.updated(instruction.changes, instruction.preset)
        except InvalidInput:
            # `Client` has checked them. The reason is kept for long, so it quotes no sender's text.
            raise InvalidInput("these settings are not valid for this worker's release") from None
        if not instruction.confirm and (span := new.newly_expired(old, queued)):
            new.refuse_to_drop(engine.count_between(*span))
        if new.outdates(old) == Stage.NONE:
            engine.configure(new)
        elif attempts >= _ATTEMPTS:
            cause = self._progress.failure or _DIED
            raise InvalidInput(f"these settings cannot be built, so the old ones stay: {cause}")
        else:
            self._note_attempt(Mark(position, attempts + 1), "")
            self._try(new, position)
        self._stored.contents.expire(queued)

    def _try(self, settings: Settings, position: Position) -> None:
        try:
            self._build(settings)
        except Exception as error:
            if isinstance(error, RecstoreError) and not isinstance(error, InvalidInput):
                raise
            log.warning("%s: refusing new settings: %r", self._writer.keys.namespace, error)
            self._note_attempt(Mark(position, _ATTEMPTS), summary_of(error))
            raise MustReload from None

    def _build(self, settings: Settings) -> None:
        self._stored.engine.configure(settings)
        view = self._publisher.update()
        self._check_room(view)
        self._publisher.publish(view)

    def _check_room(self, view: View) -> None:
        """The worker's writes go past maxmemory, so Redis would not defend itself."""
        hashes = [*self._publisher.hashes, self._publisher.recs]
        held = sum(estimated_bytes(self._connection, each.key) for each in hashes)
        growth = sum(each.estimated_bytes(view) for each in hashes) - held
        free = max(0, free_bytes(self._connection))
        if growth > max(free, _ERROR_OF_ESTIMATES * held):
            raise InvalidInput(
                f"the lists would take about {growth / 1e6:,.1f} MB more, and Redis has "
                f"{free / 1e6:,.1f} MB free"
            )

    def _note_attempt(self, attempts: Mark, failure: str) -> None:
        self._progress.attempts, self._progress.failure = attempts, failure
        self._progress.attempted_by = self._writer.holder
        self._writer.note(*self._progress.attempt_fields())
        self._writer.flush()
