"""Every read, as a plan: written once for Python, the command line and HTTP."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from recstore.client.contributions import Election, Ranked, ranked
from recstore.client.likes import Like, disliked, likes_in, likes_of, seen
from recstore.client.lookup import Lookup
from recstore.client.query import Query, checked_count, checked_ids
from recstore.client.results import Contribution, Explanation, Result, SimilarUser
from recstore.client.selection import Selection
from recstore.domain.catalogue import Details
from recstore.domain.events import Id, checked_id
from recstore.domain.records import Record, records_of
from recstore.domain.settings import Settings
from recstore.errors import InvalidInput
from recstore.store.formats import FORMAT, newer_format
from recstore.store.formats.details import decode_details
from recstore.store.formats.lists import decode_list, list_columns
from recstore.store.formats.records import decode_occurrences
from recstore.store.hashes import fetch
from recstore.store.keys import Keys
from recstore.store.plans import PAUSE, Plan
from recstore.store.scripts import READ_LIST
from recstore.store.state import parse_settings

_USERS_PER_TRIP = 500
_FRIENDS_PER_TRIP = 100
_LONGEST_DIRECT_READ = 100  # `read_list` fetches details whatever their size


class Reader:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def settings(self) -> Plan[Settings]:
        (settings,) = yield from self._with_settings()
        return settings

    def recommend(self, user: Id | None, query: Query) -> Plan[list[Result]]:
        if user is None and query.basket is None and query.friends is None and query.visit is None:
            raise InvalidInput("name a user, a visit, a basket of items, or friends")
        keys, name = self._keys, "" if user is None else checked_id("user", user)
        if name and not (query.include_seen or query.replaces_history):
            results, _ = yield from self._head_of(keys.recs, name, query)
            if len(results) == query.n:
                return results
        settings, *stored = yield from self._with_settings((keys.records, name), (keys.recs, name))
        return (yield from self._assemble(settings, query, Lookup(keys), *stored))

    def recommend_many(self, users: Iterable[Id], query: Query) -> Plan[dict[str, list[Result]]]:
        """Users' own data comes in bulk, and what they share is fetched once."""
        names, keys = checked_ids("users", users, limit=None), self._keys
        results, shared, settings = {}, Lookup(keys), (yield from self.settings())
        for first in range(0, len(names), _USERS_PER_TRIP):
            some = names[first : first + _USERS_PER_TRIP]
            stored = yield from fetch(some, keys.records, keys.recs)
            listed = {item for _, cached in stored.values() for item, _ in decode_list(cached)}
            yield from shared.fields(listed, keys.norms, keys.details)
            for user in some:
                results[user] = yield from self._assemble(settings, query, shared, *stored[user])
        return results

    def neighbours(self, source: str, item: Id, query: Query) -> Plan[list[Result]]:
        lists, name = self._keys.table(source).lists, checked_id("item", item)
        results, is_final = yield from self._head_of(lists, name, query)
        if is_final:
            return results
        selection = Selection(Lookup(self._keys), query.n, query.exclude, query.tags)
        _, stored = yield from self._with_settings((lists, name))
        yield from selection.offer(decode_list(stored), "model")
        return selection.results

    def popular(self, query: Query) -> Plan[list[Result]]:
        yield from self.settings()  # refuses a newer format
        selection = Selection(Lookup(self._keys), query.n, query.exclude, query.tags)
        yield from selection.offer_popular()
        return selection.results

    def similar_users(self, user: Id, n: int) -> Plan[list[SimilarUser]]:
        field, n = (self._keys.similar_users, checked_id("user", user)), checked_count(n)
        settings, stored = yield from self._with_settings(field)
        if settings.scorer != "users":
            raise InvalidInput(
                "similar users are kept only under scorer=users; "
                "run `recstore config set scorer=users`"
            )
        return [SimilarUser(*peer) for peer in decode_list(stored)[:n]]

    def history(self, user: Id) -> Plan[list[Record]]:
        _, stored = yield from self._with_settings((self._keys.records, checked_id("user", user)))
        return records_of(decode_occurrences(stored))

    def details(self, items: Sequence[str]) -> Plan[list[Details]]:
        stored = yield from fetch(items, self._keys.details)
        return [decode_details(*stored[item]) for item in items]

    def explain(self, user: Id, item: Id) -> Plan[Explanation]:
        field, name = (self._keys.records, checked_id("user", user)), checked_id("item", item)
        settings, stored = yield from self._with_settings(field)
        if settings.scorer != "sum":
            raise InvalidInput(
                f"cannot explain under scorer={settings.scorer}: only the sum scorer splits a "
                "score into contributions"
            )
        likes, met = likes_of(stored, settings), seen(stored, settings)
        election = Election(Lookup(self._keys), settings, likes, met, returns=True)
        parts = yield from election.parts(name)
        totals = {liked: sum(part.values()) for liked, part in parts.items()}
        order = [liked for liked, _ in ranked(totals)]
        because = [
            Contribution(liked, totals[liked], details.title, parts[liked])
            for liked, details in zip(order, (yield from self.details(order)), strict=True)
        ]
        return Explanation(sum((part.contribution for part in because), 0.0), because)

    def _head_of(self, lists: str, owner: str, query: Query) -> Plan[tuple[list[Result], bool]]:
        """The usual read, in one round trip: results, and whether the list has no more to give."""
        keys, depth = self._keys, query.n + len(query.exclude)
        if query.tags or depth > _LONGEST_DIRECT_READ:
            return [], False
        names = (lists, keys.norms, keys.details, keys.state)
        (reply,) = yield (READ_LIST(names, owner, depth, FORMAT),)
        if not reply:
            return [], True
        items, scores = list_columns(reply.pop())
        results = []
        for item, score, state in zip(items, scores, reply, strict=False):
            if state == 1:
                results.append(Result(item, score, "model", None))
            elif state and not (details := decode_details(state)).hidden:
                results.append(Result(item, score, "model", details.title))
        if query.exclude:
            results = [result for result in results if result.item not in query.exclude][: query.n]
        return results, len(results) == query.n or len(items) <= depth

    def _assemble(
        self,
        settings: Settings,
        query: Query,
        lookup: Lookup,
        records: bytes | None,
        cached: bytes | None,
    ) -> Plan[list[Result]]:
        met = seen(records, settings).union(query.basket or (), query.visit or ())
        unwanted = disliked(records, settings) if query.include_seen else met
        selection = Selection(lookup, query.n, unwanted.union(query.exclude), query.tags)

        def offer_scored(likes: Sequence[Like], returns: bool = query.include_seen) -> Plan[None]:
            ranking = yield from Election(lookup, settings, likes, met, returns).ranking()
            yield from selection.offer(ranking, "model")

        if query.visit:
            yield from offer_scored(likes_in(query.visit, settings))
        if query.basket:
            basket = [Like(item) for item in sorted(set(query.basket))[: settings.max_history]]
            yield from offer_scored(basket, returns=False)
        if query.friends:
            liked = yield from self._liked_by(settings, query.friends)
            yield from selection.offer(liked, "model")
        if not query.replaces_history:
            listed = [] if query.include_seen else decode_list(cached)
            yield from selection.offer(listed, "model")
            may_go_deeper = query.include_seen or len(listed) >= settings.recommendations
            if selection.missing and may_go_deeper:
                yield from offer_scored(likes_of(records, settings))
        if query.fallback:
            yield from selection.offer_popular()
        return selection.results

    def _liked_by(self, settings: Settings, friends: Sequence[str]) -> Plan[Ranked]:
        scores: defaultdict[str, float] = defaultdict(float)
        names = sorted(set(friends))
        for first in range(0, len(names), _FRIENDS_PER_TRIP):
            some = names[first : first + _FRIENDS_PER_TRIP]
            stored = yield from fetch(some, self._keys.records)
            for friend in some:
                yield PAUSE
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
