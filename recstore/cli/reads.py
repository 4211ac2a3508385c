"""Commands that read lists."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from recstore.cli.app import Count, command
from recstore.cli.output import note, print_table, say
from recstore.cli.session import Session
from recstore.client.results import Result, as_json

_PANEL = "Read"
Exclude = Annotated[list[str] | None, typer.Option(help="Leave this item out. Repeatable.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Keep items with any such tag.")]


def print_results(results: Sequence[Result], title: str | None = None) -> None:
    if not results:
        say("No results.")
        return
    width = 4 if any(result.title for result in results) else 3
    print_table(Result._fields[:width], (result[:width] for result in results), title)


def _show(session: Session, results: Sequence[Result]) -> None:
    session.show([as_json(result) for result in results], lambda: print_results(results))


@command(_PANEL)
def recommend(
    session: Session,
    user: Annotated[str | None, typer.Argument()] = None,
    n: Count = 10,
    fallback: Annotated[bool, typer.Option(help="Fill a short list with popular items.")] = True,
    exclude: Exclude = None,
    tags: Tags = None,
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Allow repeats.")] = False,
    items: Annotated[list[str] | None, typer.Option("--item", help="A basket to score.")] = None,
    friends: Annotated[list[str] | None, typer.Option("--friend", help="Use their likes.")] = None,
    visit: Annotated[list[str] | None, typer.Option(help="Items viewed, oldest first.")] = None,
) -> None:
    """Recommend items to a user, or for a visit or a basket."""
    results = session.client.recommend(
        user,
        n,
        fallback=fallback,
        exclude=exclude,
        tags=tags,
        include_seen=include_seen,
        items=items,
        friends=friends,
        visit=visit,
    )
    _show(session, results)


@command(_PANEL)
def similar(
    session: Session, item: str, n: Count = 10, exclude: Exclude = None, tags: Tags = None
) -> None:
    """List an item's neighbours."""
    _show(session, session.client.similar(item, n, exclude=exclude, tags=tags))


@command(_PANEL, "next")
def taken_next(
    session: Session, item: str, n: Count = 10, exclude: Exclude = None, tags: Tags = None
) -> None:
    """List what people take after an item."""
    results = session.client.next(item, n, exclude=exclude, tags=tags)
    if not results and not session.client.settings().next_share:
        note("With next_share=0, as under the cosine preset, no such lists are kept.")
    _show(session, results)


@command(_PANEL)
def popular(session: Session, n: Count = 10, exclude: Exclude = None, tags: Tags = None) -> None:
    """List the items that were liked most lately."""
    _show(session, session.client.popular(n, exclude=exclude, tags=tags))


@command(_PANEL)
def similar_users(session: Session, user: str, n: Count = 10) -> None:
    """List the users most like a user (under scorer=users)."""
    peers = session.client.similar_users(user, n)
    session.show([as_json(peer) for peer in peers], lambda: print_table(("user", "score"), peers))


@command(_PANEL)
def explain(session: Session, user: str, item: str) -> None:
    """Show how much each of a user's likes adds to an item's score."""
    explanation = session.client.explain(user, item)
    headings, title = ("because of", "contribution", "mostly", ""), f"Score {explanation.score:.4g}"
    rows = ((part.item, part.contribution, part.source, part.title) for part in explanation.because)
    session.show(as_json(explanation), lambda: print_table(headings, rows, title))


@command(_PANEL)
def history(session: Session, user: str) -> None:
    """Show everything stored about a user, newest first."""
    records = session.client.history(user)
    rows = ((*record[:3], _spelled_time(record.time), record.count) for record in records)
    session.show(
        [record._asdict() for record in records],
        lambda: print_table(("item", "type", "value", "time", "count"), rows),
    )


def _spelled_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
    return moment.isoformat(" ", "milliseconds")
