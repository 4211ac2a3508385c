"""`Client`'s methods by way of the other interfaces, so that one test serves for all."""

import asyncio
import inspect
import json

from recstore import AsyncClient, Client, InvalidInput, Result

_PARAMETERS = {"tags": "tag", "items": "item", "friends": "friend"}


class Awaited:
    def __init__(self, *arguments, **options):
        self._client, self._runner = AsyncClient(*arguments, **options), asyncio.Runner()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._runner.run(self._client.close())
        self._runner.close()

    def __getattr__(self, name):
        method = getattr(self._client, name)
        return lambda *arguments, **options: self._runner.run(method(*arguments, **options))


class OverHttp:
    """The lists of items."""

    def __init__(self, web, posts):
        self._web, self._posts = web, posts

    def __getattr__(self, name):
        def read(*arguments, **options):
            names = list(inspect.signature(getattr(Client, name)).parameters)[1:]
            given = dict(zip(names, arguments, strict=False)) | options
            given = {_PARAMETERS.get(key, key): value for key, value in given.items()}
            path = "/recommendations" if name == "recommend" else f"/{name}"
            spelled = {
                k: json.dumps(v) if k in ("where", "max_per") else v for k, v in given.items()
            }
            ask = self._web.ask
            status, answer = ask(path, given) if self._posts else ask(path, **spelled)
            if status == 422:
                raise InvalidInput(answer["error"])
            assert status == 200, answer
            return list(map(Result, answer["results"]))

        return read
