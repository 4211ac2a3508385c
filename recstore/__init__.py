"""A recommender on Redis whose lists update in milliseconds and always equal a rebuild."""

from recstore.client.aio import AsyncClient
from recstore.client.client import Client
from recstore.client.results import Contribution, Explanation, Result, SimilarUser
from recstore.domain.events import Event
from recstore.domain.records import Record
from recstore.domain.settings import Settings
from recstore.errors import (
    Incompatible,
    InvalidInput,
    RecstoreError,
    StoreFull,
    Unavailable,
    WaitTimeout,
    WriteLost,
)

__all__ = [
    "AsyncClient",
    "Client",
    "Contribution",
    "Event",
    "Explanation",
    "Incompatible",
    "InvalidInput",
    "Record",
    "RecstoreError",
    "Result",
    "Settings",
    "SimilarUser",
    "StoreFull",
    "Unavailable",
    "WaitTimeout",
    "WriteLost",
]
