"""A real `recstore serve` process, and plain requests to it."""

import json
from http.client import HTTPConnection
from urllib.parse import urlencode

from scripts.harness import RECSTORE, Process, environment, free_port


class Web(Process):
    def __init__(self, url, folder, namespace="default", key=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        variables = environment(url, namespace) | ({"RECSTORE_API_KEY": key} if key else {})
        command = [*RECSTORE, "serve", "--port", str(self.port)]
        super().__init__(command, folder / f"web-{self.port}.log", env=variables)
        self.await_log("Console and API")

    def ask(self, path, body=None, headers=(), **query):
        """The status and the answer."""
        given = {name: value for name, value in query.items() if value is not None}
        if isinstance(body, dict | list):
            body = json.dumps(body)
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        target = f"{path}?{urlencode(given, doseq=True)}"
        connection.request("GET" if body is None else "POST", target, body, dict(headers))
        with connection.getresponse() as response:
            is_json = response.getheader("content-type") == "application/json"
            answer = json.load(response) if is_json else response.read().decode()
        connection.close()
        return response.status, answer

    def get(self, path, **query):
        status, answer = self.ask(path, **query)
        assert status == 200, answer
        return answer
