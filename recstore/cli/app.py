"""The options and the error handling that every command shares."""

import inspect
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from recstore.cli.output import note
from recstore.cli.session import Session
from recstore.errors import InvalidInput, RecstoreError

FAILED, WRONG_USAGE = 1, 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANEL = "Common options"
Url = Annotated[
    str | None,
    typer.Option(
        help="The Redis to use; else RECSTORE_URL, or the embedded server.", rich_help_panel=_PANEL
    ),
]
Namespaces = Annotated[
    list[str] | None,
    typer.Option(
        "--namespace",
        help="The model to use; else RECSTORE_NAMESPACE, or `default`.",
        rich_help_panel=_PANEL,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.", rich_help_panel=_PANEL)]
Count = Annotated[int, typer.Option("-n", help="How many results.")]


@app.callback()
def _common(
    context: typer.Context, url: Url = None, namespaces: Namespaces = None, as_json: Json = False
) -> None:
    """Recommendations in Redis that update in milliseconds and always equal a rebuild."""
    context.obj = (url, namespaces, as_json)


def command(panel: str, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Register a function whose first parameter is the session.

    The common options may stand before or after the command's name.
    """

    def register(function: Callable[..., None]) -> None:
        @wraps(function)
        def run(
            context: typer.Context, url: Url, namespaces: Namespaces, as_json: Json, **own: Any
        ) -> None:
            early_url, early_namespaces, early_json = context.obj
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            try:
                namespaces = namespaces or early_namespaces
                with Session(url or early_url, namespaces, as_json or early_json) as session:
                    function(session, **own)
            except RecstoreError as error:
                note(f"error: {error}")
                raise typer.Exit(
                    WRONG_USAGE if isinstance(error, InvalidInput) else FAILED
                ) from None

        own = list(inspect.signature(function).parameters.values())[1:]
        shared = list(inspect.signature(_common).parameters.values())
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(name, rich_help_panel=panel)(run)

    return register


def parse_assignments(assignments: list[str] | None) -> dict[str, str]:
    changes = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InvalidInput(f"{assignment!r} must have the form KEY=VALUE")
        changes[key.strip()] = value.strip()
    return changes
