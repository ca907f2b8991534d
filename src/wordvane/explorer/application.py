"""The page and the JSON interface, as one ASGI application."""

import asyncio
import ipaddress
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.explorer.endpoints import (
    QUESTIONS,
    Answer,
    analogy,
    complete,
    map_of_words,
    nearest,
    read_arguments,
)
from wordvane.explorer.loaded_models import LoadedModel
from wordvane.lm.model import LanguageModel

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
PAGE = Path(__file__).with_name("page")
# Not from `mimetypes`: Windows' registry may call a script plain text, which browsers refuse.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Below this many numbers, NumPy's search is quicker than the request around it.
KERNEL_WORTH_NUMBERS = 1e7
# Up to this many, a search takes about as long as handing it to a thread and back.
QUICK_NUMBERS = 1e8
SEARCHES = (complete, nearest, analogy)
SEARCHES_BEFORE_PREPARING = 30
CLIENT_LEFT = 499


def json_response(content: Any, status: int = 200) -> Response:
    # A lone surrogate in a key becomes its own JSON escape.
    body = json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")
    return Response(body, status, media_type="application/json")


def refusal(status: int, reason: object) -> Response:
    return json_response({"error": str(reason)}, status)


class Guard:
    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._names = {"localhost", *map(_host_name, names)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_confined)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = _host_name(headers.get("host", ""))
        # Another site can point its own name at this machine, but it cannot own an address.
        if host not in self._names and not _is_address(host):
            return refusal(403, f"the host {host!r:.80} is not allowed; pass --allow-host")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign and scope["path"].startswith("/api/"):
            return refusal(403, "pages of other sites may not query these models")
        if scope["method"] not in ("GET", "HEAD"):
            response = refusal(405, "the explorer changes nothing; use GET")
            response.headers["allow"] = "GET, HEAD"
            return response
        if headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
            return refusal(413, "a request has no body; put the parameters in the query string")
        if len(scope["path"]) + len(scope["query_string"]) > MAX_QUERY_BYTES:
            return refusal(414, f"the address is longer than {MAX_QUERY_BYTES:,} bytes")
        return None


def _host_name(host: str) -> str:
    match = HOST_AND_PORT.fullmatch(host.lower())
    return (match[1] or match[2]) if match else ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Application:
    """Maps take seconds, so they queue for a thread of their own and hold up no other question."""

    def __init__(
        self, exhibits: Mapping[str, LoadedModel], names: Iterable[str], threads: int
    ) -> None:
        self._exhibits = exhibits
        self._quick, self._slow = ThreadPoolExecutor(max(2, threads)), ThreadPoolExecutor(1)
        self._turn_to_map = asyncio.Lock()
        self._searches = Counter[LoadedModel]()
        self._prepared: dict[LoadedModel, Future[None]] = {}
        routes = [
            Route("/api/models", self._models),
            Route("/api/{question:path}", self._ask),
            *_page_routes(),
        ]
        self._guarded = Guard(Router(routes), names)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._guarded(scope, receive, send)

    def close(self) -> None:
        for workers in (self._quick, self._slow):
            workers.shutdown(wait=False, cancel_futures=True)

    async def _models(self, _: Request) -> Response:
        models = [
            {
                "name": name,
                "abilities": exhibit.abilities,
                "losses": exhibit.losses,
                "description": exhibit.model.describe(),
            }
            for name, exhibit in self._exhibits.items()
        ]
        return json_response({"models": models})

    async def _ask(self, request: Request) -> Response:
        question = QUESTIONS.get(request.path_params["question"])
        if question is None:
            return refusal(404, f"there is no such question; ask models, {', '.join(QUESTIONS)}")
        name = request.query_params.get("model", next(iter(self._exhibits)))
        if name not in self._exhibits:
            return refusal(404, f"there is no model {name!r:.80}; see /api/models")
        pairs = [pair for pair in request.query_params.multi_items() if pair[0] != "model"]
        try:
            arguments = read_arguments(question, pairs)
        except WordvaneError as error:
            return refusal(400, error)
        exhibit, run = self._exhibits[name], asyncio.get_running_loop().run_in_executor
        if question is not map_of_words:
            # 3CosMul has a kernel of its own, which may still have to be compiled.
            is_ready = question in SEARCHES and arguments.get("method") != "multiplicative"
            if is_ready and self._searches_at_once(exhibit):
                return _respond(question, exhibit, arguments)
            return await run(self._quick, _respond, question, exhibit, arguments)
        async with self._turn_to_map:
            if await request.is_disconnected():  # whoever clicks on has no use for earlier maps
                return Response(status_code=CLIENT_LEFT)
            response = await run(self._slow, _respond, question, exhibit, arguments)
        is_drawn = response.status_code == HTTPStatus.OK
        if is_drawn and exhibit.vectors.matrix.size > KERNEL_WORTH_NUMBERS:
            self._prepare(exhibit)  # a first map takes a while to look at, so nobody waits
        return response

    def _searches_at_once(self, exhibit: LoadedModel) -> bool:
        """Counts a search, and says whether it is sure to be too quick to hold up the others."""
        if isinstance(exhibit.model, LanguageModel):
            return False
        self._searches[exhibit] += 1
        if self._searches[exhibit] <= SEARCHES_BEFORE_PREPARING:
            return False
        vectors = exhibit.vectors
        return self._prepare(exhibit).done() and len(vectors) * vectors.dim <= QUICK_NUMBERS

    def _prepare(self, exhibit: LoadedModel) -> Future[None]:
        if exhibit not in self._prepared:
            self._prepared[exhibit] = self._quick.submit(exhibit.vectors.prepare)
        return self._prepared[exhibit]


def _page_routes() -> Iterator[Route]:
    """A route for each of the page's files, held in memory; no request names a file on disk."""
    for file in PAGE.rglob("*"):
        if media_type := MEDIA_TYPES.get(file.suffix):
            path = file.relative_to(PAGE).as_posix().removesuffix("index.html")
            yield Route(f"/{path}", Response(file.read_bytes(), media_type=media_type))


def _respond(
    question: Callable[..., Answer], exhibit: LoadedModel, arguments: Mapping[str, Any]
) -> Response:
    try:
        return json_response(question(exhibit, **arguments))
    except WordvaneError as error:
        return refusal(404 if isinstance(error, UnknownWordError) else 400, error)
