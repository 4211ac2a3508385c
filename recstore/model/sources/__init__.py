"""The tables of neighbours that recommendations draw on, by the names that `tables_of` gives."""

from recstore.model.sources.base import Source
from recstore.model.sources.next import Next
from recstore.model.sources.similar import Similar

__all__ = ["SOURCES", "Source"]

SOURCES: dict[str, type[Source]] = {"similar": Similar, "next": Next}
