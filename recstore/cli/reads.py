"""Commands that read lists."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import orjson
import typer

from recstore.cli.app import Count, command
from recstore.cli.filtering import filters_for_a_user, filters_items
from recstore.cli.output import note, print_table, say
from recstore.cli.session import Session
from recstore.client.results import Result

_PANEL = "Read"
User = Annotated[str | None, typer.Option(help="Leave out what `recommend` would for this user.")]
Filters = dict[str, Any]


def _show(session: Session, results: Sequence[Result]) -> None:
    def cells(result: Result) -> dict[str, Any]:
        score = _spelled_time(result.score) if result.source == "latest" else result.score
        attrs = {"attrs": orjson.dumps(result.attrs).decode()} if result.attrs else {}
        return result | {"score": score} | attrs

    def for_people() -> None:
        names = [
            n for n in ("item", "score", "source", "title", "attrs") if any(n in r for r in results)
        ]
        print_table(names, (list(map(cells(result).get, names)) for result in results))

    session.show(results, for_people if results else lambda: say("No results."))


@command(_PANEL)
@filters_for_a_user
def recommend(
    session: Session,
    filters: Filters,
    user: Annotated[str | None, typer.Argument()] = None,
    n: Count = 10,
    fallback: Annotated[bool, typer.Option(help="Fill a short list with popular items.")] = True,
    visit: Annotated[list[str] | None, typer.Option(help="Items viewed, oldest first.")] = None,
    items: Annotated[list[str] | None, typer.Option("--item", help="A basket to score.")] = None,
    friends: Annotated[list[str] | None, typer.Option("--friend", help="Use their likes.")] = None,
) -> None:
    """Recommend items to a user, or for a visit or a basket."""
    results = session.client.recommend(
        user, n, fallback=fallback, visit=visit, items=items, friends=friends, **filters
    )
    _show(session, results)


@command(_PANEL)
@filters_for_a_user
def similar(
    session: Session, filters: Filters, item: str, n: Count = 10, user: User = None
) -> None:
    """List an item's neighbours."""
    _show(session, session.client.similar(item, n, user=user, **filters))


@command(_PANEL, "next")
@filters_for_a_user
def taken_next(
    session: Session, filters: Filters, item: str, n: Count = 10, user: User = None
) -> None:
    """List what people take after an item."""
    results = session.client.next(item, n, user=user, **filters)
    if not results and not session.client.settings().next_share:
        note("With next_share=0, as under the cosine preset, no such lists are kept.")
    _show(session, results)


@command(_PANEL)
@filters_for_a_user
def popular(
    session: Session,
    filters: Filters,
    n: Count = 10,
    event_type: Annotated[str | None, typer.Option("--type", help="Such as purchase.")] = None,
    user: User = None,
) -> None:
    """List the items that were liked most lately."""
    _show(session, session.client.popular(n, type=event_type, user=user, **filters))


@command(_PANEL)
@filters_for_a_user
def latest(session: Session, filters: Filters, n: Count = 10, user: User = None) -> None:
    """List the items that were published last."""
    _show(session, session.client.latest(n, user=user, **filters))


@command(_PANEL)
@filters_items
def again(session: Session, filters: Filters, user: str, n: Count = 10) -> None:
    """List a user's own purchases, by how often and how lately."""
    _show(session, session.client.again(user, n, **filters))


@command(_PANEL)
def similar_users(session: Session, user: str, n: Count = 10) -> None:
    """List the users most like a user (under scorer=users)."""
    peers = session.client.similar_users(user, n)
    session.show(peers, lambda: print_table(("user", "score"), ((p.user, p.score) for p in peers)))


@command(_PANEL)
def explain(session: Session, user: str, item: str) -> None:
    """Show how much each of a user's likes adds to an item's score."""
    explanation = session.client.explain(user, item)
    headings, title = ("because of", "contribution", "mostly", ""), f"Score {explanation.score:.4g}"
    rows = ((part.item, part.contribution, part.source, part.title) for part in explanation.because)
    session.show(explanation, lambda: print_table(headings, rows, title))


@command(_PANEL)
def history(
    session: Session,
    user: str,
    n: Annotated[int | None, typer.Option("-n", help="Only the newest.")] = None,
) -> None:
    """Show everything stored about a user, newest first."""
    records = session.client.history(user, n)
    rows = ((r.item, r.type, r.value, _spelled_time(r.time), r.count) for r in records)
    session.show(records, lambda: print_table(("item", "type", "value", "time", "count"), rows))


def _spelled_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
    return moment.isoformat(" ", "milliseconds")
