"""The least that a FastAPI route with one HGET can do, written both ways."""

import os
import sys
from typing import Any

import redis
import redis.asyncio
import uvicorn
from fastapi import FastAPI, Response

KEY = "recstore:{default}:recs"
app = FastAPI()
plain: Any = redis.Redis.from_url(os.environ["RECSTORE_URL"])
awaitable: Any = redis.asyncio.Redis.from_url(os.environ["RECSTORE_URL"])


@app.get("/sync")
def in_a_thread(user: str) -> Response:
    return Response(plain.hget(KEY, user), media_type="application/json")


@app.get("/async")
async def on_the_loop(user: str) -> Response:
    return Response(await awaitable.hget(KEY, user), media_type="application/json")


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[-1]), access_log=False)
