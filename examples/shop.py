"""A FastAPI app with one widget. Run it with: uvicorn examples.shop:app"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI

from recstore import AsyncClient, RecstoreError, Result

recs = AsyncClient(timeout=0.2)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with recs:
        yield


app = FastAPI(lifespan=lifespan)


# A real app takes the user from its session, not from the request's parameters.
@app.get("/for-you")
async def for_you(user: str) -> list[Result]:
    try:
        results = await recs.recommend(user, 6, where={"in_stock": {"not": False}})
        await recs.push_many(
            {"user": user, "item": each.item, "type": "impression", "via": "for-you"}
            for each in results
        )
    except RecstoreError:
        return []  # the page goes on without its widget
    return results


@app.post("/clicks", status_code=204)
async def click(user: str, item: str) -> None:
    with suppress(RecstoreError):
        await recs.push(user, item, "click", via="for-you")
