"""The page and the JSON interface, as one ASGI application."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from wordvane.errors import UnknownWordError, WordvaneError
from wordvane.explorer.exhibits import Exhibit
from wordvane.explorer.guard import Guard, json_response, refusal
from wordvane.explorer.parameters import read_arguments
from wordvane.explorer.questions import QUESTIONS, Answer, analogy, complete, map_of_words, nearest
from wordvane.lm.base import LanguageModel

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


class Application:
    """Maps take seconds, so they queue for a thread of their own and hold up no other question."""

    def __init__(self, exhibits: Mapping[str, Exhibit], names: Iterable[str], threads: int) -> None:
        self._exhibits = exhibits
        self._quick, self._slow = ThreadPoolExecutor(max(2, threads)), ThreadPoolExecutor(1)
        self._turn_to_map = asyncio.Lock()
        self._searches = Counter[Exhibit]()
        self._prepared: dict[Exhibit, Future[None]] = {}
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

    def _searches_at_once(self, exhibit: Exhibit) -> bool:
        """Counts a search, and says whether it is sure to be too quick to hold up the others."""
        if isinstance(exhibit.model, LanguageModel):
            return False
        self._searches[exhibit] += 1
        if self._searches[exhibit] <= SEARCHES_BEFORE_PREPARING:
            return False
        vectors = exhibit.vectors
        return self._prepare(exhibit).done() and len(vectors) * vectors.dim <= QUICK_NUMBERS

    def _prepare(self, exhibit: Exhibit) -> Future[None]:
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
    question: Callable[..., Answer], exhibit: Exhibit, arguments: Mapping[str, Any]
) -> Response:
    try:
        return json_response(question(exhibit, **arguments))
    except WordvaneError as error:
        return refusal(404 if isinstance(error, UnknownWordError) else 400, error)
