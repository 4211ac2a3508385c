"""Every list from scratch with SciPy: the slow, obvious twin that the engine is checked against.

On purpose, it shares no code with the engine, and only asks the settings for their values, and
for what the names of types mean.
"""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
from scipy import sparse

from recstore.domain.catalogue import Details
from recstore.domain.rows import Array, Numbering, Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_STAMP, time_of
from recstore.model.reference_likes import judge_likes
from recstore.model.reference_tables import (
    BLOCK_CELLS,
    Matrix,
    Neighbours,
    best_of,
    in_blocks,
    neighbours,
    pairs_in_common,
    pairs_in_order,
    row_of,
    weigh_tags,
)

Ranked: TypeAlias = tuple[list[str], list[float]]


class Reference:
    """Takes records with each name listed once, as `Rows.joined` gives them."""

    def __init__(self, records: Rows, settings: Settings, catalogue: Mapping[str, Details]) -> None:
        self._settings = settings
        # Numbering ids in byte order makes every stable sort settle ties by id.
        self.users, user = _in_byte_order(records.users, records.user)
        names = [*records.items, *catalogue.keys() - records.items]
        self.items, item = _in_byte_order(names, records.item)
        details = [catalogue.get(name, Details()) for name in self.items]
        self._shown = np.array([not each.hidden for each in details], np.bool_)
        self._shape = (len(self.users), len(self.items))
        likes = judge_likes(records, user, item, self._shape, settings)
        self._user, self._item, self._strength, self._repeats, self._stamp = likes.columns
        self._seen, self._by_meaning = likes.seen, likes.by_meaning
        self.sizes = (len(self.users), len(records.items), likes.pairs)
        self.ratings_above_max = likes.ratings_above_max
        self._ends = self._user.searchsorted(np.arange(len(self.users) + 1)).astype(np.int32)
        self._liked = self._matrix(self._strength)
        self._likers = self._count(slice(None))
        self._lift, self._bonus = self._trends()
        self._norms: dict[str, Array] = {}
        self._tables = self._build_tables(weigh_tags(_tagged(details), settings.tag_weight))
        self._peers = sparse.csr_array((len(self.users), len(self.users)))
        if settings.scorer == "users":
            by_item, everyone = self._liked.T.tocsr(), np.ones(len(self.users), np.bool_)
            self._peers = neighbours(
                pairs_in_common(by_item, np.ones(len(self.items))),
                sparse.csr_array((len(self.users), 0)),
                by_item.power(2).sum(axis=0),
                everyone,
                0.5,
                Settings(neighbours=settings.neighbours),
            ).scores

    def neighbours(self, source: str) -> Iterator[tuple[str, Ranked]]:
        if source in self._tables:
            yield from _named(self._tables[source].scores, self.items)

    def counters(self, source: str) -> Iterator[tuple[str, Ranked]]:
        if source in self._tables:
            yield from _named(self._tables[source].counters, self.items)

    def similar_users(self) -> Iterator[tuple[str, Ranked]]:
        return _named(self._peers, self.users)

    def standings(self) -> Iterator[tuple[str, list[float]]]:
        """Each known item's norm in both tables, lift, bonus and return rate."""
        norms = (self._norms.get(name, 0 * self._lift) for name in ("similar", "next"))
        rate = (self._count(self._repeats > 1) + 2) / (self._likers + 10)
        columns = (*norms, self._lift, self._bonus, rate * bool(self._settings.return_weight))
        rows = np.column_stack(columns).tolist()
        return ((name, row) for name, row in zip(self.items, rows, strict=True) if row[0])

    def recommendations(self) -> Iterator[tuple[str, Ranked]]:
        settings, (right, again) = self._settings, self._votes()

        def score(users: slice) -> Matrix:
            scores = self._voters(users) @ right
            scores = scores - scores.multiply(self._seen[users])
            scores.data *= self._shown[scores.indices]
            scores.eliminate_zeros()
            return scores

        step = max(1, BLOCK_CELLS // min(max(len(self.items), 1), 4096))
        for users, scores in in_blocks(score, len(self.users), step):
            for row, user in enumerate(range(users.start, users.stop)):
                items, values = row_of(scores, row)
                if not len(items):
                    continue
                if again is not None:
                    lead = best_of(items, values, settings.second_voters)
                    echo = (values[lead] @ again[items[lead]])[items]
                    values = np.maximum(
                        values + settings.second_round * (echo - values), values / 100
                    )
                if settings.scorer == "sum":
                    values = values * self._lift[items] + self._bonus[items]
                best = best_of(items, values, settings.recommendations)
                names = [self.items[item] for item in items[best].tolist()]
                yield self.users[user], (names, values[best].tolist())

    def popular(self, meaning: str | None = None) -> Ranked:
        item, stamp = self._by_meaning[meaning] if meaning else (self._item, self._stamp)
        time = time_of(stamp)
        newest = np.sort(time)[-self._settings.popular_window :]
        recent, ever = (
            np.bincount(some, minlength=len(self.items))
            for some in (item[time >= newest.min(initial=2**62)], item)
        )
        order = np.lexsort((-ever, -recent))
        order = order[self._shown[order] & (ever[order] > 0)]
        return [self.items[item] for item in order.tolist()], recent[order].tolist()

    def _matrix(self, values: Array, users: slice | None = None) -> Matrix:
        """With a value for each like, of those users or of all."""
        ends = self._ends[users.start : users.stop + 1] if users else self._ends
        cells = (values, self._item[ends[0] : ends[-1]], ends - ends[0])
        return sparse.csr_array(cells, (len(ends) - 1, len(self.items)), copy=True)

    def _count(self, likes: Array | slice) -> Array:
        return np.bincount(self._item[likes], minlength=len(self.items))

    def _build_tables(self, tags: Matrix) -> dict[str, Neighbours]:
        settings, likers = self._settings, self._likers
        size = likers + tags.power(2).sum(axis=1)
        size = np.where(size > 0, size + settings.support, 0)
        mean_square = np.where(likers, self._liked.power(2).sum(axis=0) / likers.clip(min=1), 1)
        history = np.maximum(np.diff(self._liked.indptr), 1)
        weights = (2.0 ** np.floor(np.log2(history))) ** -settings.damping
        self._norms["similar"] = norms = self._stepped(size * mean_square)
        pairs = pairs_in_common(self._liked, weights)
        strong_tags = tags.multiply(np.sqrt(mean_square)[:, None]).tocsr()
        tables = {
            "similar": neighbours(
                pairs, strong_tags, norms, self._shown, settings.asymmetry, settings
            )
        }
        if settings.next_share:
            is_timed = self._stamp != NO_STAMP
            user, item, stamp = (c[is_timed][::-1] for c in (self._user, self._item, self._stamp))
            pairs = pairs_in_order(user, item, _ahead(user, stamp), len(self.items), settings)
            self._norms["next"] = norms = self._stepped(size)
            asymmetry = settings.next_asymmetry
            tables["next"] = neighbours(pairs, tags, norms, self._shown, asymmetry, settings)
        return tables

    def _stepped(self, norms: Array) -> Array:
        if not (per_doubling := self._settings.norm_steps):
            return norms
        steps = np.exp2((np.arange(-100 * per_doubling, 200 * per_doubling) + 0.25) / per_doubling)
        return np.where(self._likers >= 10, steps[steps.searchsorted(norms)], norms)

    def _trends(self) -> tuple[Array, Array]:
        settings, time = self._settings, time_of(self._stamp)
        window = settings.trend_window
        while window < settings.trend_span * len(time):
            window *= 2
        step = max(1, window // 8)
        counted = np.sort(time)[: len(time) // step * step]
        if not len(counted):
            return np.ones(len(self.items)), np.zeros(len(self.items))
        ever = self._count(time <= counted[-1])
        recent = self._count((time <= counted[-1]) & (time >= counted[-window:][0]))
        lately, in_all = (_leading_bits(int(counts.sum())) for counts in (recent, ever))
        lift = ((recent + 1) / (ever * lately / in_all + 1)) ** settings.trend
        return lift, settings.popular_share * recent / lately

    def _voters(self, users: slice) -> Matrix:
        """Times `_votes`, it holds these users' votes."""
        settings, likes = self._settings, slice(self._ends[users.start], self._ends[users.stop])
        if settings.scorer != "sum":
            return (self._peers if settings.scorer == "users" else self._liked)[users]
        user, stamp = self._user[likes] - users.start, self._stamp[likes]
        later, later_ms = (_ahead(user, by) for by in (stamp, time_of(stamp)))
        weight = self._strength[likes] * (1 + settings.repeat_boost * np.log(self._repeats[likes]))
        weight *= np.exp2(-later_ms / (settings.recency_half_life or np.inf)).clip(min=1e-200)
        recency, voters = {"similar": settings.recency, "next": settings.next_recency}, []
        for source in self._tables:
            faded = weight / (1.0 + later) ** recency[source]
            if settings.normalise:
                faded /= np.bincount(user, faded)[user]
            voters.append(self._matrix(faded, users))
        return sparse.hstack(voters, "csr")

    def _votes(self) -> tuple[Matrix, Matrix | None]:
        """What each of the `_voters` gives to each item, and the votes of a second round."""
        settings = self._settings
        if settings.scorer == "users":
            strong = np.where(self._strength >= settings.min_strength, self._strength, 0)
            return self._matrix(strong), None
        if settings.scorer == "average":
            return _shared_out(self._tables["similar"].scores, 1).T.tocsr(), None
        by_source = {
            "similar": (1 - settings.next_share, settings.focus),
            "next": (settings.next_share, settings.next_focus),
        }
        votes = []
        for source, table in self._tables.items():
            (share, focus), norms = by_source[source], self._norms[source]
            vote = _shared_out(table.scores, focus) if focus else table.scores.copy()
            ratio = norms[vote.indices] / np.repeat(norms, np.diff(vote.indptr))
            vote.data *= share * ratio**settings.popularity_boost
            votes.append(vote)
        return sparse.vstack(votes, "csr"), sum(votes) if settings.second_round else None


def _ahead(user: Array, stamp: Array) -> Array:
    """For likes in runs by user and then by stamp: how many of the user's are in earlier runs."""
    place = np.arange(len(user), dtype=np.int32)
    starts_user = np.diff(user, prepend=-1) != 0
    starts_tie = starts_user | (np.diff(stamp, prepend=0) != 0)
    ahead: Array = np.maximum.accumulate(place * starts_tie)
    return ahead - np.maximum.accumulate(place * starts_user)


def _leading_bits(count: int) -> int:
    digits = f"{count:b}"
    return int(digits[:4].ljust(len(digits), "0"), 2)


def _shared_out(scores: Matrix, power: float) -> Matrix:
    shares, row = scores.copy(), np.repeat(np.arange(scores.shape[0]), np.diff(scores.indptr))
    shares.data **= power
    shares.data /= np.bincount(row, shares.data)[row]
    return shares


def _tagged(details: list[Details]) -> Matrix:
    numbering = Numbering()
    tag = numbering.numbers(tag for each in details for tag in set(each.tags))
    ends = np.cumsum([0, *(len(set(each.tags)) for each in details)])
    return sparse.csr_array((np.ones(len(tag)), tag, ends), (len(details), len(numbering)))


def _named(matrix: Matrix, names: list[str]) -> Iterator[tuple[str, Ranked]]:
    for row, owner in enumerate(names):
        members, scores = row_of(matrix, row)
        if len(members):
            yield owner, ([names[member] for member in members.tolist()], scores.tolist())


def _in_byte_order(names: list[str], numbers: Array) -> tuple[list[str], Array]:
    order = sorted(range(len(names)), key=lambda number: names[number].encode())
    places = np.argsort(np.array(order, np.int64)).astype(np.int32)
    return [names[number] for number in order], places[numbers]
