"""Who may ask: a bearer key or, with none set, only programs and pages of this machine."""

import secrets
from ipaddress import ip_address

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

OPEN_PATHS = {"/", "/health", "/metrics", "/openapi.json"}
_OWN_SITE = (b"same-origin", b"none")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app, self._key = app, key.encode() if key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = dict(scope["headers"]), scope["path"]
        if path.startswith("/static/"):
            return None  # they hold no data, and the console can then show why it is refused
        if self._key:
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            is_right = scheme.lower() == b"bearer" and secrets.compare_digest(key, self._key)
            if is_right or path in OPEN_PATHS:
                return None
            cause = "send the header `Authorization: Bearer <RECSTORE_API_KEY>`"
            return JSONResponse({"error": cause}, 401, {"WWW-Authenticate": "Bearer"})
        # A foreign Host is another site's name that was made to point at this machine.
        host = headers.get(b"host", b"").decode("latin-1")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name != "127.0.0.1" and not is_loopback(name.lower()):
            cause = "the Host is not this machine; set RECSTORE_API_KEY to serve other names"
            return JSONResponse({"error": cause}, 403)
        origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site", b"none")
        own = (f"http://{host}", f"https://{host}")
        is_foreign = origin is not None and origin.decode("latin-1") not in own
        if is_foreign or (site not in _OWN_SITE and path != "/"):
            cause = (
                "pages from other sites may not use this API; behind a proxy, set RECSTORE_API_KEY"
            )
            return JSONResponse({"error": cause}, 403)
        return None
