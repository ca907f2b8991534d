"""The ASGI application: it routes each request to a file of the page or to an endpoint."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.explorer.endpoints import (
    ENDPOINTS,
    Endpoint,
    analogy,
    complete,
    map_of_words,
    nearest,
    parse_arguments,
    unknown_word,
)
from wordvane.explorer.loaded_models import LoadedModel
from wordvane.explorer.security import SecurityMiddleware
from wordvane.lm.model import LanguageModel

PAGE = Path(__file__).with_name("page")
# Not from `mimetypes`: Windows' registry may call a script plain text, which browsers refuse.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# In a matrix with fewer numbers, NumPy's search is quicker than the request around it.
MIN_PREPARED_SIZE = 1e7
# Up to this size, a search takes about as long as handing it to a thread and back.
MAX_INLINE_SIZE = 1e8
SEARCHES = (complete, nearest, analogy)
SEARCHES_BEFORE_PREPARING = 30
CLIENT_CLOSED_REQUEST = 499


class Application:
    """Maps take seconds, so they queue for a thread of their own and hold up no other request."""

    def __init__(
        self, models: Mapping[str, LoadedModel], hosts: Iterable[str], threads: int
    ) -> None:
        self._models = models
        self._query_pool = ThreadPoolExecutor(max(2, threads))
        self._map_pool = ThreadPoolExecutor(1)
        self._map_lock = asyncio.Lock()
        self._searches = Counter[LoadedModel]()
        self._prepared: dict[LoadedModel, Future[None]] = {}
        routes = [
            Route("/api/models", self._list_models),
            Route("/api/{endpoint:path}", self._query),
            *_page_routes(),
        ]
        self._app = SecurityMiddleware(Router(routes), hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def close(self) -> None:
        for pool in (self._query_pool, self._map_pool):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _list_models(self, _: Request) -> Response:
        models = [
            {
                "name": name,
                "abilities": loaded.abilities,
                "losses": loaded.losses,
                "description": loaded.model.describe(),
            }
            for name, loaded in self._models.items()
        ]
        return _json_response({"models": models})

    async def _query(self, request: Request) -> Response:
        endpoint = ENDPOINTS.get(request.path_params["endpoint"])
        if endpoint is None:
            known = ", ".join(["models", *ENDPOINTS])
            return _error_response(404, f"there is no such endpoint; there are {known}")
        name = request.query_params.get("model", next(iter(self._models)))
        if name not in self._models:
            return _error_response(404, f"there is no model {name!r:.80}; see /api/models")
        pairs = [pair for pair in request.query_params.multi_items() if pair[0] != "model"]
        try:
            arguments = parse_arguments(endpoint, pairs)
        except WordvaneError as error:
            return _error_response(400, error)
        loaded, run = self._models[name], asyncio.get_running_loop().run_in_executor
        if endpoint is not map_of_words:
            # 3CosMul has a kernel of its own, which may still have to be compiled.
            is_ready = endpoint in SEARCHES and arguments.get("method") != "multiplicative"
            if is_ready and self._can_search_inline(loaded):
                return _respond(endpoint, loaded, arguments)
            return await run(self._query_pool, _respond, endpoint, loaded, arguments)
        async with self._map_lock:
            if await request.is_disconnected():  # the user has moved on to another map
                return Response(status_code=CLIENT_CLOSED_REQUEST)
            response = await run(self._map_pool, _respond, endpoint, loaded, arguments)
        is_drawn = response.status_code == HTTPStatus.OK
        if is_drawn and len(loaded.vectors) * loaded.vectors.dim > MIN_PREPARED_SIZE:
            self._prepare(loaded)  # a first map takes a while to look at, so nobody waits
        return response

    def _can_search_inline(self, loaded: LoadedModel) -> bool:
        """Counts a search, and says whether it is sure to be quick enough for the event loop."""
        if isinstance(loaded.model, LanguageModel):
            return False
        self._searches[loaded] += 1
        if self._searches[loaded] <= SEARCHES_BEFORE_PREPARING:
            return False
        vectors = loaded.vectors
        return self._prepare(loaded).done() and len(vectors) * vectors.dim <= MAX_INLINE_SIZE

    def _prepare(self, loaded: LoadedModel) -> Future[None]:
        if loaded not in self._prepared:
            self._prepared[loaded] = self._query_pool.submit(loaded.vectors.prepare)
        return self._prepared[loaded]


def _page_routes() -> Iterator[Route]:
    """A route for each of the page's files, held in memory; no request names a file on disk."""
    for file in PAGE.rglob("*"):
        if media_type := MEDIA_TYPES.get(file.suffix):
            path = file.relative_to(PAGE).as_posix().removesuffix("index.html")
            yield Route(f"/{path}", Response(file.read_bytes(), media_type=media_type))


def _respond(endpoint: Endpoint, loaded: LoadedModel, arguments: Mapping[str, Any]) -> Response:
    try:
        return _json_response(endpoint(loaded, **arguments))
    except UnknownWordError as error:
        return _json_response(unknown_word(error, loaded.vectors, arguments), 404)
    except WordvaneError as error:
        return _error_response(400, error)


def _json_response(content: Any, status: int = 200) -> Response:
    # A lone surrogate in a key becomes its own JSON escape.
    body = json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")
    return Response(body, status, media_type="application/json")


def _error_response(status: int, reason: object) -> Response:
    return _json_response({"error": str(reason)}, status)
