"""Which requests the explorer accepts, and the headers that keep other sites from its responses."""

import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Room for two of the longest sentences in any script, at 12 bytes an escaped character.
MAX_QUERY_BYTES = 32_000
HOST_AND_PORT = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:]+))(?::[0-9]*)?")
POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    # Tomorrow the same port may serve another model.
    (b"cache-control", b"no-store"),
]


class SecurityMiddleware:
    """`hosts` are the names that browsers may use besides localhost and IP addresses."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app = app
        self._hosts = {"localhost", *map(_host_name, hosts)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        await (self._rejection(scope) or self._app)(scope, receive, send_with_headers)

    def _rejection(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = _host_name(headers.get("host", ""))
        # Another site can point its own name at this machine, but it cannot own an address.
        if host not in self._hosts and not _is_address(host):
            return _error(403, f"the host {host!r:.80} is not allowed; pass --allow-host")
        is_cross_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_cross_site and scope["path"].startswith("/api/"):
            return _error(403, "pages of other sites may not query these models")
        if scope["method"] not in ("GET", "HEAD"):
            response = _error(405, "the explorer changes nothing; use GET")
            response.headers["allow"] = "GET, HEAD"
            return response
        if headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
            return _error(413, "a request has no body; put the parameters in the query string")
        if len(scope["path"]) + len(scope["query_string"]) > MAX_QUERY_BYTES:
            return _error(414, f"the address is longer than {MAX_QUERY_BYTES:,} bytes")
        return None


def _error(status: int, reason: str) -> Response:
    return JSONResponse({"error": reason}, status)


def _host_name(host: str) -> str:
    match = HOST_AND_PORT.fullmatch(host.lower())
    return (match[1] or match[2]) if match else ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
