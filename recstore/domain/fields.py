"""What reads return: dicts, so that any JSON encoder writes objects, with fields as attributes."""

from typing import Any


class Fields(dict[str, Any]):
    """A subclass annotates its fields. One that is left out reads as None."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        for name in cls.__annotations__:
            setattr(cls, name, property(lambda self, name=name: self.get(name)))  # type: ignore[misc]

    def __repr__(self) -> str:
        shown = dict.fromkeys(type(self).__annotations__) | self
        fields = ", ".join(f"{name}={value!r}" for name, value in shown.items())
        return f"{type(self).__name__}({fields})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: Any) -> Any:
        """Lets a FastAPI route name it as its return type."""
        return handler(dict[str, Any])
