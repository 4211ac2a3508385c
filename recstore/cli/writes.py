"""Commands that push one event, and return when all is fresh."""

from typing import Annotated, Any

import orjson
import typer

from recstore.cli.app import command, parse_assignments
from recstore.cli.output import say
from recstore.cli.session import Session

_PANEL = "Write"
Type = Annotated[str | None, typer.Option("--type", help="Such as view, cart or purchase.")]
Time = Annotated[str | None, typer.Option(help="Unix seconds or milliseconds, or ISO 8601.")]


def finish(session: Session, receipt: str, message: str) -> None:
    session.await_fresh(receipt, everyone=False)
    session.show({"receipt": receipt}, lambda: say(message))


@command(_PANEL)
def push(
    session: Session,
    user: str,
    item: str,
    event_type: Type = None,
    value: Annotated[
        float | None, typer.Option(help="An amount, or with --type rating a rating.")
    ] = None,
    time: Time = None,
    via: Annotated[str | None, typer.Option(help="The widget or variant that led to it.")] = None,
) -> None:
    """Record one interaction."""
    finish(session, session.client.push(user, item, event_type, value, time, via), "Recorded.")


@command(_PANEL)
def remove(
    session: Session, user: str, item: str, event_type: Type = None, time: Time = None
) -> None:
    """Drop a user's records of an item: of one type, or of all."""
    finish(session, session.client.remove(user, item, event_type, time), "Removed.")


@command(_PANEL)
def forget(session: Session, user: str, time: Time = None) -> None:
    """Erase a user."""
    finish(session, session.client.forget_user(user, time), "Forgotten.")


@command(_PANEL)
def delete_item(session: Session, item: str, time: Time = None) -> None:
    """Erase an item, with its records and details."""
    finish(session, session.client.delete_item(item, time), "Deleted.")


@command(_PANEL)
def merge_user(session: Session, user: str, into: str) -> None:
    """Add a visitor's records to an account, and forget the visitor."""
    finish(session, session.client.merge_user(user, into), "Merged.")


@command(_PANEL)
def set_item(
    session: Session,
    item: str,
    title: Annotated[str | None, typer.Option(help="Empty clears it.")] = None,
    tags: Annotated[str | None, typer.Option(help="Comma-separated; empty clears them.")] = None,
    hidden: Annotated[bool | None, typer.Option("--hide/--show", help="In all lists.")] = None,
    attrs: Annotated[
        list[str] | None,
        typer.Option(
            "--attr", metavar="NAME=VALUE", help='9.5, true, text or "9.5"; empty clears it.'
        ),
    ] = None,
    published: Annotated[str | None, typer.Option(help="Hidden before; empty clears it.")] = None,
    expires: Annotated[str | None, typer.Option(help="Hidden after; empty clears it.")] = None,
    time: Time = None,
) -> None:
    """Set an item's title, tags, attributes or times, or hide it."""
    receipt = session.client.set_item(
        item,
        title=title,
        tags=tags,
        hidden=hidden,
        attrs={name: _value(text) for name, text in parse_assignments(attrs).items()} or None,
        published=published,
        expires=expires,
        time=time,
    )
    finish(session, receipt, "Saved.")


def _value(text: str) -> Any:
    """As JSON reads it, or else as text."""
    try:
        return orjson.loads(text)
    except ValueError:
        return text
