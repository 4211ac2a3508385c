"""The `users` scorer: what the most similar users like, weighted by their cosine."""

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.settings import Settings
from recstore.model.arrays import NOTHING, cells_of, grown, take_marked
from recstore.model.jit import kernel
from recstore.model.ranking import Scratch, credit
from recstore.model.scoring.base import Request, Scorer, Updated, drop_seen, finish_list
from recstore.model.sources.base import Batch, Context, Source
from recstore.model.sources.candidates import Candidates, mark_listers, neighbour_count, similarity
from recstore.model.sources.similar import Similar
from recstore.model.tags import Retagged, Tags


class UsersScorer(Scorer):
    peers: Source
    """The same source as for items, with the roles swapped."""

    def build(self, context: Context) -> None:
        graph, self._no_tags = self._graph, Tags()
        plain = Settings(neighbours=self._settings.neighbours, support=0, norm_steps=0, damping=0)
        self.peers = Similar(graph.by_user, graph.by_item, self._no_tags, plain, asymmetry=0.5)
        self._has_new_likes = np.zeros(0, np.bool_)
        super().build(context)
        self.peers.build(self._swapped(context))

    def grow(self) -> None:
        super().grow()
        self._no_tags.grow(len(self._stale_users))
        self.peers.grow()
        self._nobody = np.zeros(len(self._stale_users), np.bool_)
        self._touched_users = self._nobody.copy()
        self._has_new_likes = grown(self._has_new_likes, len(self._nobody))

    def update(self, batch: Batch, updated: Updated, context: Context) -> None:
        super().update(batch, updated, context)
        swapped = Batch(NOTHING, batch.changes.swapped(), NOTHING, Retagged(NOTHING, NOTHING))
        _, users = self.peers.update(swapped, self._swapped(context))
        self._touched_users[users] = self._stale_users[users] = True
        self._has_new_likes[batch.changes.user] = True
        if len(batch.rehidden):
            self._stale_users[: len(self._users)] = True

    def take_stale_users(self) -> Array:
        mark_listers(self.peers.rows, self._has_new_likes, self._stale_users)
        self._has_new_likes[:] = False
        return super().take_stale_users()

    def _swapped(self, context: Context) -> Context:
        return Context(context.records, self._nobody, self._users.ranks())

    def take_touched_users(self) -> Array:
        return take_marked(self._touched_users)

    def _score(self, request: Request, scratch: Scratch, lane: int, lanes: int) -> None:
        _score(request, self.peers.rows, self._settings.min_strength, scratch, lane, lanes)


@kernel
def _score(
    request: Request,
    peers: Candidates,
    min_strength: float,
    scratch: Scratch,
    lane: int,
    lanes: int,
) -> None:
    for at in range(lane, len(request.lists.owners), lanes):
        user, count = request.lists.owners[at], np.uint64(0)
        for place in range(neighbour_count(peers, user)):
            peer = peers.members[user, place]
            cosine = similarity(peers, user, place)
            for like in cells_of(request.histories.likes, peer):
                if like.strength >= min_strength:
                    count = credit(scratch, count, like.other, cosine * like.strength)
        drop_seen(request, at, scratch)
        finish_list(request, at, scratch, count)
