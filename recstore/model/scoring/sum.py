"""The `sum` scorer: each like votes for its neighbours in each table, and recent likes louder."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from recstore.domain.records import MAX_REPEATS
from recstore.domain.rows import Array
from recstore.domain.scoring import after_second_round, faded, halved, repeat_factor, tables_of
from recstore.model.arrays import Arena, cells_of, prefetch_row, take_marked
from recstore.model.graph import repeats_of, stamp_of_like, time_of_like
from recstore.model.jit import helper, inlined, kernel, prefetch, share_out, share_with_kernels
from recstore.model.ranking import Lists, Scratch, credit, select_best
from recstore.model.scoring.base import Histories, Request, Scorer, Updated, drop_seen, finish_list
from recstore.model.sources.base import Batch, Context
from recstore.model.sources.candidates import Candidates, mark_listers, neighbour_count, similarity

_ROWS_WORTH_THREADS = 500
_USERS_WORTH_ALL_ROWS = 1000
_LIKES_AHEAD = 3
# `credit` needs a positive amount, however faded the like and distant the neighbour.
_LEAST_WEIGHT, _LEAST_VOTE = 1e-240, 1e-60

share_with_kernels(after_second_round)


class _Ballot(NamedTuple):
    """One table, as likes vote by it."""

    rows: Candidates
    share: float
    focus: float
    faded: Array
    """By the number of later likes."""
    boost: Array
    """By item: its norm to the power of `popularity_boost`."""
    votes: Array
    """Beside the members of `rows`."""
    is_outdated: Array
    """An event touches many rows that nobody votes by before the next round."""


class _Rules(NamedTuple):
    halved: Array
    repeats: Array
    normalise: bool
    second_round: float
    second_voters: int


class SumScorer(Scorer):
    _ballots: tuple[_Ballot, ...] = ()

    def grow(self) -> None:
        super().grow()
        items, longest = len(self._reached_items), self._settings.max_history
        if self._ballots and len(self._ballots[0].votes) == items:
            return
        self._ballots = tuple(
            _Ballot(
                rows := self._sources[name].rows,
                table.share,
                table.focus,
                np.array([faded(later, table) for later in range(min(items, longest))]),
                self._boosts(rows.norm),
                np.empty((items, rows.published)),
                np.ones(items, np.bool_),
            )
            for name, table in tables_of(self._settings).items()
        )

    def build(self, context: Context) -> None:
        super().build(context)
        self._lift, self._bonus = self.trends.lift, self.trends.bonus  # no row lists a hidden item

    def update(self, batch: Batch, updated: Updated, context: Context) -> None:
        for ballot, touched in zip(self._ballots, updated.touched.values(), strict=True):
            self._reached_items[touched] = ballot.is_outdated[touched] = True
            if self._settings.popularity_boost:
                ballot.boost[updated.changed] = self._boosts(ballot.rows.norm[updated.changed])

    def recommend(self, users: Array, histories: Histories, ranks: Array) -> Lists:
        if self._settings.second_round or len(users) > _USERS_WORTH_ALL_ROWS:
            for ballot in self._ballots:
                items = take_marked(ballot.is_outdated)
                share = partial(_share_rows, ballot, items)
                share_out(share, items, _ROWS_WORTH_THREADS)
        else:
            _share_liked_rows(self._ballots, histories.likes, users)
        return super().recommend(users, histories, ranks)

    def _take_trends(self, is_rescored: Array) -> None:
        self._lift, self._bonus = self.trends.lift, self.trends.bonus
        # In a second round, a user's neighbours vote by their rows too.
        matters = is_rescored | self._reached_items if self._settings.second_round else is_rescored
        for ballot in self._ballots if matters.any() else ():
            mark_listers(ballot.rows, matters, self._reached_items)

    def _boosts(self, norms: Array) -> Array:
        boosts: Array = (norms + (norms == 0)) ** self._settings.popularity_boost
        return boosts

    @cached_property
    def _rules(self) -> _Rules:
        settings = self._settings
        return _Rules(
            np.array([halved(later, settings) for later in range(settings.max_history)]),
            np.array([repeat_factor(repeats, settings) for repeats in range(MAX_REPEATS + 1)]),
            settings.normalise,
            settings.second_round,
            settings.second_voters,
        )

    def _score(self, request: Request, scratch: Scratch, lane: int, lanes: int) -> None:
        _score(request, self._ballots, self._rules, scratch, lane, lanes)


@kernel
def _share_rows(ballot: _Ballot, items: Array, lane: int, lanes: int) -> None:
    for at in range(lane, len(items), lanes):
        _share_row(ballot, items[at])


@kernel
def _share_liked_rows(ballots: tuple[_Ballot, ...], likes: Arena, users: Array) -> None:
    for ballot in ballots:
        for user in users:
            for like in cells_of(likes, user):
                if ballot.is_outdated[like.other]:
                    ballot.is_outdated[like.other] = False
                    _share_row(ballot, like.other)


@helper
def _share_row(ballot: _Ballot, item: int) -> None:
    rows, boost, total = ballot.rows, ballot.boost, 0.0 if ballot.focus else 1.0
    votes = ballot.votes[item, : neighbour_count(rows, item)]
    for rank in range(len(votes)):
        votes[rank] = similarity(rows, item, rank)
        if ballot.focus:
            votes[rank] = _power(votes[rank], ballot.focus)
            total += votes[rank]
    scale = 1 / (total * boost[item])
    for rank in range(len(votes)):
        votes[rank] = max(votes[rank] * scale * boost[rows.members[item, rank]], _LEAST_VOTE)


@helper
def _power(base: float, exponent: float) -> float:
    """The defaults need no call of `pow`, which would take most of a row's time."""
    if exponent == 2:
        return base * base
    return float(base * np.sqrt(base) if exponent == 1.5 else base**exponent)


@kernel
def _score(
    request: Request,
    ballots: tuple[_Ballot, ...],
    rules: _Rules,
    scratch: Scratch,
    lane: int,
    lanes: int,
) -> None:
    weights = scratch.values
    for at in range(lane, len(request.lists.owners), lanes):
        user, count = request.lists.owners[at], np.uint64(0)
        history = cells_of(request.histories.records, user)
        likes = cells_of(request.histories.likes, user)
        for ballot in ballots:
            for like in likes[:_LIKES_AHEAD]:
                _prefetch_votes(ballot, like.other)
            total = _weigh_likes(history, likes, rules, ballot.faded, weights)
            scale = ballot.share / total if rules.normalise else ballot.share
            for age, like in enumerate(likes):
                _prefetch_votes(ballot, likes[min(age + _LIKES_AHEAD, len(likes) - 1)].other)
                weight = max(weights[age] * scale, _LEAST_WEIGHT)
                members, votes = ballot.rows.members[like.other], ballot.votes[like.other]
                for rank in range(neighbour_count(ballot.rows, like.other)):
                    count = credit(scratch, count, members[rank], weight * votes[rank])
        drop_seen(request, at, scratch)
        if rules.second_round:
            _vote_again(ballots, rules, request.ranks, scratch, int(np.int64(count)))
        finish_list(request, at, scratch, count)


@inlined
def _prefetch_votes(ballot: _Ballot, item: int) -> None:
    prefetch(ballot.rows.size, item)
    prefetch_row(ballot.rows.members, item)
    prefetch_row(ballot.votes, item)


@helper
def _weigh_likes(history: Array, likes: Array, rules: _Rules, fade: Array, weights: Array) -> float:
    """Returns the sum of the weights."""
    later, later_milliseconds, total = 0, 0, 0.0
    for age, like in enumerate(likes):
        if stamp_of_like(history, like) != stamp_of_like(history, likes[later]):
            if time_of_like(history, like) != time_of_like(history, likes[later]):
                later_milliseconds = age
            later = age
        recency = fade[later] * rules.halved[later_milliseconds]
        weights[age] = like.strength * rules.repeats[repeats_of(like)] * recency
        total += weights[age]
    return total


@helper
def _vote_again(
    ballots: tuple[_Ballot, ...], rules: _Rules, ranks: Array, scratch: Scratch, count: int
) -> None:
    """The leading items vote in turn, for those that have a vote already."""
    sums, echo = scratch.sums, scratch.extra
    for at in range(count):
        scratch.keys[at] = sums[scratch.members[at]]
    for at in scratch.best[: select_best(scratch, count, rules.second_voters, ranks)]:
        leader = scratch.members[at]
        for ballot in ballots:
            weight = ballot.share * sums[leader]
            for rank in range(neighbour_count(ballot.rows, leader)):
                member = ballot.rows.members[leader, rank]
                echo[member] += weight * ballot.votes[leader, rank] * (sums[member] > 0)
    for item in scratch.members[:count]:
        sums[item] = after_second_round(sums[item], echo[item], rules.second_round)
        echo[item] = 0.0
