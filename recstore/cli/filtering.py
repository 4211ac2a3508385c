"""The flags that narrow a list, for each command that prints one."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer
from pydantic_core import from_json

from recstore.cli.app import parse_assignments
from recstore.errors import InvalidInput

_Command = Callable[..., None]
_Repeatable = list[str] | None
_EXAMPLE = '{"price": {"lt": 50}}'


def _flag(name: str, kind: Any, default: Any, text: str, *names: str, **more: Any) -> Parameter:
    option = typer.Option(*names, help=text, rich_help_panel="Filters", **more)
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


_OF_ITEMS = [
    _flag("exclude", _Repeatable, None, "Leave this item out. Repeatable."),
    _flag("tags", _Repeatable, None, "Keep items with any such tag.", "--tag"),
    _flag("where", str | None, None, f"Such as {_EXAMPLE}.", metavar="JSON"),
    _flag("max_per", _Repeatable, None, "At most so many for each value.", metavar="NAME=COUNT"),
    _flag("offset", int, 0, "Skip that many results."),
]
_OF_THE_USER = [
    _flag("include_seen", bool, False, "Allow the user's own items.", "--include-seen"),
    _flag("exclude_seen", _Repeatable, None, "Of those, leave out only this type's."),
]


def _with_flags(flags: list[Parameter]) -> Callable[[_Command], _Command]:
    """Replace a command's `filters` parameter with flags."""

    def decorate(function: _Command) -> _Command:
        @wraps(function)
        def run(*arguments: Any, **given: Any) -> None:
            filters = {flag.name: given.pop(flag.name) for flag in flags}
            limits = parse_assignments(filters["max_per"]).items()
            filters["max_per"] = {name: int(n) if n.isdecimal() else n for name, n in limits}
            try:
                filters["where"] = filters["where"] and from_json(filters["where"])
            except (ValueError, TypeError) as error:
                raise InvalidInput(f"--where is not JSON, such as '{_EXAMPLE}': {error}") from None
            function(*arguments, filters=filters, **given)

        own = [each for each in signature(function).parameters.values() if each.name != "filters"]
        run.__signature__ = Signature([*own, *flags])  # type: ignore[attr-defined]
        return run

    return decorate


filters_items = _with_flags(_OF_ITEMS)
filters_for_a_user = _with_flags(_OF_ITEMS + _OF_THE_USER)
