"""Keeping out other users of the machine, and other sites in the user's browser."""

import re
from secrets import compare_digest

from fastapi.requests import HTTPConnection
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# With any port, as a tunnel may change it. Another site's name may be made to lead here too.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Only `public` paths, which are the page's own files, need no token."""

    def __init__(self, app: ASGIApp, token: str, public: set[str]) -> None:
        self.app, self.token, self.public = app, token.encode(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if (refusal := self.refusal(HTTPConnection(scope))) is None:
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send_with_headers)

    def refusal(self, connection: HTTPConnection) -> JSONResponse | None:
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        if not OWN_HOST.fullmatch(host):
            return JSONResponse({"error": "the host must be 127.0.0.1 or localhost"}, 403)
        if origin not in (None, f"http://{host}"):
            return JSONResponse({"error": "other sites may not use this server"}, 403)
        is_public = connection.scope["type"] == "http" and connection.scope["path"] in self.public
        if is_public or self.has_token(connection):
            return None
        return JSONResponse(
            {"error": "send this server's token, as `Authorization: Bearer TOKEN`"},
            401,
            {"WWW-Authenticate": "Bearer"},
        )

    def has_token(self, connection: HTTPConnection) -> bool:
        """A browser's WebSocket can set no header, so it offers the token as a subprotocol."""
        bearer = connection.headers.get("authorization", "").partition(" ")[2]
        offered = [bearer, *connection.scope.get("subprotocols", [])]
        return any(compare_digest(text.encode(), self.token) for text in offered)
