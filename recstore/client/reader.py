"""Every read, as a plan."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from recstore.client.contributions import Election, Ranked, ranked
from recstore.client.likes import (
    Like,
    likes_in,
    likes_of,
    meanings_of,
    purchases_of,
    seen,
    unwanted,
)
from recstore.client.lookup import Lookup
from recstore.client.query import Basis, Query
from recstore.client.results import (
    Contribution,
    Explanation,
    Result,
    SimilarUser,
    result_of,
    title_of,
)
from recstore.client.selection import Selection
from recstore.domain.catalogue import Details
from recstore.domain.meanings import OF_LIKES
from recstore.domain.records import Record, records_of
from recstore.domain.settings import Settings
from recstore.errors import InvalidInput
from recstore.store.formats import FORMAT, newer_format
from recstore.store.formats.details import decode_details
from recstore.store.formats.lists import decode_list, list_columns
from recstore.store.formats.records import decode_occurrences
from recstore.store.hashes import fetch
from recstore.store.keys import Keys
from recstore.store.plans import BREATHE, Plan
from recstore.store.scripts import READ_LIST
from recstore.store.state import parse_settings

_USERS_PER_TRIP = 500
_FRIENDS_PER_TRIP = 100
_LONGEST_DIRECT_READ = 100  # `read_list` fetches details whatever their size
NOBODY = ""


class Reader:
    """Its arguments are checked already."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def settings(self) -> Plan[Settings]:
        (settings,) = yield from self._with_settings()
        return settings

    def recommend(self, user: str, query: Query, basis: Basis, fills: bool) -> Plan[list[Result]]:
        keys = self._keys
        if user and not any(basis):
            results, _ = yield from self._head_of(keys.recs, user, query)
            if len(results) == query.n:
                return results
        settings, *stored = yield from self._with_settings((keys.records, user), (keys.recs, user))
        return (yield from self._assemble(settings, query, basis, fills, Lookup(keys), *stored))

    def recommend_many(
        self, users: Sequence[str], query: Query, fills: bool
    ) -> Plan[dict[str, list[Result]]]:
        """Users' own data comes in bulk, and what they share is fetched once."""
        keys, results, settings = self._keys, {}, (yield from self.settings())
        shared = Lookup(keys)
        for first in range(0, len(users), _USERS_PER_TRIP):
            some = users[first : first + _USERS_PER_TRIP]
            stored = yield from fetch(some, keys.records, keys.recs)
            listed = {item for _, cached in stored.values() for item, _ in decode_list(cached)}
            yield from shared.fields(listed, keys.norms, keys.details)
            for user in some:
                yield BREATHE
                plan = self._assemble(settings, query, Basis(), fills, shared, *stored[user])
                results[user] = yield from plan
        return results

    def neighbours(self, source: str, item: str, user: str, query: Query) -> Plan[list[Result]]:
        keys, lists = self._keys, self._keys.table(source).lists
        if not user:
            results, is_final = yield from self._head_of(lists, item, query)
            if is_final:
                return results
        settings, listed, records = yield from self._with_settings(
            (lists, item), (keys.records, user)
        )
        selection = Selection(Lookup(keys), query, unwanted(records, settings, query.exclude_seen))
        yield from selection.offer(direct := decode_list(listed), "model")
        if selection.missing and selection.has_full_group and len(direct) >= settings.neighbours:
            yield from selection.offer((yield from _one_step_further(lists, item, direct)), "model")
        return selection.results

    def popular(self, event_type: str | None, user: str, query: Query) -> Plan[list[Result]]:
        settings, selection = yield from self._selection_for(user, query)
        by = event_type and meanings_of("type", [event_type], settings, OF_LIKES)[0]
        yield from selection.offer_ranking(self._keys.ranking_of(by), "popular")
        return selection.results

    def latest(self, user: str, query: Query) -> Plan[list[Result]]:
        _, selection = yield from self._selection_for(user, query)
        yield from selection.offer_ranking(self._keys.latest, "latest")
        return selection.results

    def again(self, user: str, query: Query) -> Plan[list[Result]]:
        settings, records = yield from self._with_settings((self._keys.records, user))
        selection = Selection(Lookup(self._keys), query)
        yield from selection.offer(ranked(purchases_of(records, settings)), "history")
        return selection.results

    def similar_users(self, user: str, n: int) -> Plan[list[SimilarUser]]:
        settings, stored = yield from self._with_settings((self._keys.similar_users, user))
        if settings.scorer != "users":
            raise InvalidInput(
                "similar users are kept only under scorer=users; "
                "run `recstore config set scorer=users`"
            )
        return [SimilarUser(user=peer, score=score) for peer, score in decode_list(stored)[:n]]

    def history(self, user: str, n: int | None) -> Plan[list[Record]]:
        _, stored = yield from self._with_settings((self._keys.records, user))
        return records_of(decode_occurrences(stored))[:n]

    def details(self, items: Sequence[str]) -> Plan[list[Details]]:
        stored = yield from fetch(items, self._keys.details)
        return [decode_details(*stored[item]) for item in items]

    def explain(self, user: str, item: str) -> Plan[Explanation]:
        settings, stored = yield from self._with_settings((self._keys.records, user))
        if settings.scorer != "sum":
            raise InvalidInput(
                f"cannot explain under scorer={settings.scorer}: only the sum scorer splits a "
                "score into contributions"
            )
        likes, met = likes_of(stored, settings), seen(stored, settings)
        election = Election(Lookup(self._keys), settings, likes, met, returns=True)
        parts = yield from election.parts(item)
        totals = {liked: sum(part.values()) for liked, part in parts.items()}
        order = [liked for liked, _ in ranked(totals)]
        because = [
            Contribution(
                item=liked,
                contribution=totals[liked],
                source=max(parts[liked], key=parts[liked].__getitem__),
                sources=parts[liked],
                **title_of(details),
            )
            for liked, details in zip(order, (yield from self.details(order)), strict=True)
        ]
        return Explanation(score=sum((part.contribution for part in because), 0.0), because=because)

    def _head_of(self, lists: str, owner: str, query: Query) -> Plan[tuple[list[Result], bool]]:
        """The usual read, in one round trip: results, and whether the list has no more to give."""
        keys, end = self._keys, query.offset + query.n
        depth = end + len(query.exclude)
        is_filtered = query.conditions or query.max_per or query.exclude_seen is not None
        if is_filtered or depth > _LONGEST_DIRECT_READ:
            return [], False
        names = (lists, keys.norms, keys.details, keys.state)
        (reply,) = yield (READ_LIST(names, owner, depth, FORMAT),)
        if not reply:
            return [], True
        items, scores = list_columns(reply.pop())
        results = []
        for item, score, state in zip(items, scores, reply, strict=False):
            if state == 1:
                results.append(Result(item=item, score=score, source="model"))
            elif state and not (details := decode_details(state)).hidden:
                results.append(result_of(item, score, "model", details))
        if query.exclude:
            results = [result for result in results if result.item not in query.exclude]
        return results[query.offset : end], len(results) >= end or len(items) <= depth

    def _selection_for(self, user: str, query: Query) -> Plan[tuple[Settings, Selection]]:
        settings, records = yield from self._with_settings((self._keys.records, user))
        left_out = unwanted(records, settings, query.exclude_seen)
        return settings, Selection(Lookup(self._keys), query, left_out)

    def _assemble(
        self,
        settings: Settings,
        query: Query,
        basis: Basis,
        fills: bool,
        lookup: Lookup,
        records: bytes | None,
        cached: bytes | None,
    ) -> Plan[list[Result]]:
        repeats = query.exclude_seen is not None
        left_out = unwanted(records, settings, query.exclude_seen, basis.visit).union(basis.basket)
        met = seen(records, settings).union(basis.visit, basis.basket) if repeats else left_out
        selection = Selection(lookup, query, left_out)

        def offer_scored(likes: Sequence[Like]) -> Plan[None]:
            ranking = yield from Election(lookup, settings, likes, met, repeats).ranking()
            yield from selection.offer(ranking, "model")

        if basis.visit:
            yield from offer_scored(likes_in(basis.visit, settings))
        if basis.basket:
            yield from offer_scored(
                list(map(Like, sorted({*basis.basket})[: settings.max_history]))
            )
        if basis.friends:
            yield from selection.offer(
                (yield from self._liked_by(settings, basis.friends)), "model"
            )
        if not any(basis):
            listed = [] if repeats else decode_list(cached)
            yield from selection.offer(listed, "model")
            if selection.missing and (repeats or len(listed) >= settings.recommendations):
                yield from offer_scored(likes_of(records, settings))
        if fills:
            yield from selection.offer_ranking(self._keys.ranking, "popular")
        return selection.results

    def _liked_by(self, settings: Settings, friends: Collection[str]) -> Plan[Ranked]:
        scores: defaultdict[str, float] = defaultdict(float)
        names = sorted(set(friends))
        for first in range(0, len(names), _FRIENDS_PER_TRIP):
            some = names[first : first + _FRIENDS_PER_TRIP]
            stored = yield from fetch(some, self._keys.records)
            for friend in some:
                yield BREATHE
                for like in likes_of(stored[friend][0], settings):
                    scores[like.item] += like.weight
        return ranked(scores)

    def _with_settings(self, *fields: tuple[str, str]) -> Plan[tuple[Any, ...]]:
        """The settings, then each (hash, field)'s value, in one round trip."""
        (stored_format, settings), *values = yield [
            ("HMGET", self._keys.state, "format", "settings"),
            *(("HGET", *field) for field in fields),
        ]
        if int(stored_format or 0) > FORMAT:
            raise newer_format(int(stored_format))
        return parse_settings(settings), *values


def _one_step_further(lists: str, item: str, direct: list[tuple[str, float]]) -> Plan[Ranked]:
    """The neighbours' neighbours, for a list that one product's variants have crowded."""
    stored, scores = (yield from fetch([name for name, _ in direct], lists)), Counter[str]()
    for name, score in direct:
        scores.update({other: score * further for other, further in decode_list(*stored[name])})
    for name in (item, *stored):
        del scores[name]
    scale = direct[-1][1] / max(scores.values(), default=1)  # so that they come last
    return ranked({other: scale * score for other, score in scores.items()})
