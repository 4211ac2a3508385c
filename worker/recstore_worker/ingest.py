"""Applies a batch of entries, and commits wherever applying them again would not be safe."""

from collections.abc import Callable
from dataclasses import dataclass

from recstore.domain.events import DEFAULT_TYPE, Event
from recstore.errors import InvalidInput
from recstore.store.formats.entries import Instruction, Position, event_count, queued_at
from recstore.store.formats.letters import encode_letter
from recstore.store.formats.progress import Mark
from recstore_worker.actions import Action, Chunk, Rejected, actions_of
from recstore_worker.commit import Batch, Committer
from recstore_worker.stored import Stored

# Merges are committed in one call, which must stay short.
_RECORDS_PER_MERGE_COMMIT = 20_000
_LEAST_RECORDS_OF_A_USER = 20


@dataclass
class Outcome:
    events: int = 0
    is_live: bool = False
    """The batch held more than a replay's chunks."""
    more_chunks: bool | None = None
    hold_for: str | None = None
    must_rebuild: bool = False


class Ingest:
    def __init__(
        self,
        stored: Stored,
        committer: Committer,
        reconfigure: Callable[[Instruction, Position, int], None],
        erase: Callable[[str], None],
    ) -> None:
        self._stored, self._committer, self._reconfigure = stored, committer, reconfigure
        self._erase, self._is_open = erase, False
        self._merged: dict[str, int] = {}
        """The users in the merges of the open commit, with their numbers of records."""
        self._merged_records = self._most_merged_records = 0

    def apply(self, batch: Batch, now: int) -> Outcome:
        outcome, committer = Outcome(), self._committer
        batch, now = committer.begin(batch, now)
        for position, flat in batch:
            queued, done = queued_at(position, flat, now), committer.progress.partial.at(position)
            refusal = action = None
            for number, action in enumerate(actions_of(flat, queued)[done:], done):
                if self._is_open and self._needs_own_commit(action):
                    self._commit(Mark(position, number))
                self._is_open = True
                refusal = self._act(action, position, queued, outcome)
            outcome.events += (events := event_count(flat))
            committer.note_passed(position, events, refusal)
            self._is_open = True
            if type(action) is Instruction:
                break
        self._commit(Mark(), ends_batch=True)
        return outcome

    def _needs_own_commit(self, action: Action) -> bool:
        if type(action) is Event and action.into:
            beside_largest = self._merged_records - self._most_merged_records
            return not self._merged or beside_largest > _RECORDS_PER_MERGE_COMMIT
        return bool(self._merged) or type(action) is Instruction

    def _commit(self, partial: Mark, ends_batch: bool = False) -> None:
        self._committer.commit(partial, bool(self._merged), ends_batch)
        self._merged.clear()
        self._is_open, self._merged_records, self._most_merged_records = False, 0, 0

    def _act(self, action: Action, position: Position, queued: int, outcome: Outcome) -> str | None:
        """Returns why, if it is an instruction that is refused."""
        contents, progress = self._stored.contents, self._committer.progress
        if isinstance(action, Chunk):
            contents.add_rows(action.rows, queued)
            progress.applied += len(action.rows)
            outcome.more_chunks = not action.is_last
            return None
        outcome.is_live = True
        if isinstance(action, Rejected):
            self._reject(action, position)
        elif type(action) is Event:
            if action.user and action.op in ("forget_user", "merge_user"):
                self._stored.rejects.forget(action.user, is_erasure=not action.into)
                if action.into:
                    self._weigh_merge(action.user, action.into)
            self._apply(action, position, queued)
            if action.user and action.op == "forget_user":
                self._erase(action.user)
        elif type(action) is Instruction:
            try:
                self._obey(action, position, queued, outcome)
            except InvalidInput as error:
                self._reject(Rejected(str(error), {}), position)
                return str(error)
        return None

    def _apply(self, event: Event, position: Position, queued: int) -> None:
        stored = self._stored
        try:
            stored.contents.apply(event, queued)
        except InvalidInput as error:
            self._reject(Rejected(str(error), {"op": event.op, "item": event.item}), position)
            return
        self._committer.progress.applied += 1
        if event.via:
            sense = stored.engine.settings.sense(event.type or DEFAULT_TYPE)
            stored.via.count(event.via, sense, queued, event.given_time(queued))

    def _obey(
        self, instruction: Instruction, position: Position, queued: int, outcome: Outcome
    ) -> None:
        if instruction.name == "configure":
            self._reconfigure(instruction, position, queued)
        elif instruction.name == "expire":
            self._stored.contents.expire(queued)
        elif instruction.name == "hold":
            outcome.hold_for = instruction.reader
        else:
            outcome.must_rebuild = True
            self._committer.owe_everyone()

    def _reject(self, rejected: Rejected, position: Position) -> None:
        self._stored.rejects.add(encode_letter(str(position), *rejected))
        self._committer.progress.rejected += 1

    def _weigh_merge(self, *users: str) -> None:
        for user in users:
            if user not in self._merged:
                records = max(self._stored.engine.record_count(user), _LEAST_RECORDS_OF_A_USER)
                self._merged[user] = records
                self._merged_records += records
                self._most_merged_records = max(self._most_merged_records, records)
