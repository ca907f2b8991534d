"""The explorer's JSON and plots, beside what a user of gensim would write for each.

That is the same web server, Starlette under Uvicorn, or scikit-learn's t-SNE and Matplotlib. Like
the explorer, the peer answers one client without a hand-over to a thread; for a crowd, it is timed
both ways and the quicker counts.
"""

import contextlib
import http.client
import itertools
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from operator import attrgetter
from urllib.parse import quote, urlsplit

import numpy as np
from harness import WORK
from wide import language_models
from wide.case import PYTHON, WORDVANE, Case, process, warm
from wide.tables import CHINESE, GENSIM, MILLION, TINY, USUAL, agreement

CLIENTS = 8
UNKNOWN_WORD = HTTPStatus.NOT_FOUND
MAP_WORDS = 300
THEIR_SERVER = """
import socket, sys, uvicorn
from gensim.models import KeyedVectors
from rapidfuzz import process
from rapidfuzz.distance import OSA
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

if sys.argv[1].endswith(".kv"):
    wv = KeyedVectors.load(sys.argv[1], mmap="r")
else:
    import kenlm
    lm = kenlm.Model(sys.argv[1])

def score(sentence):
    per_token = list(lm.full_scores(sentence))
    total = sum(each[0] for each in per_token)
    return {"scores": [{"log10_probability": total, "per_token": per_token}]}

def entry(word):
    return {"word": word, "rank": wv.get_index(word) + 1}

def neighbors(*query):
    if len(query) == 1 and query[0] not in wv:
        found = process.extract(query[0], wv.index_to_key, scorer=OSA.distance, score_cutoff=2)
        return {"suggestions": [entry(word) for word, *_ in found]}
    found = [entry(word) | {"similarity": cosine} for word, cosine in wv.most_similar(*query)]
    return {"neighbors": found}

def complete(prefix):
    words = (word for word in wv.index_to_key if word.startswith(prefix))
    return {"words": [entry(word) for word, _ in zip(words, range(10))]}

def word_map(size):
    from sklearn.manifold import TSNE
    places = TSNE(random_state=1).fit_transform(wv.get_normed_vectors()[: int(size)]).tolist()
    return {"points": [{"x": x, "y": y} for x, y in places]}

def route(name, answer):
    def on_a_thread(request):
        return JSONResponse(answer(**request.query_params))

    async def at_once(request):
        return on_a_thread(request)

    return [Route(f"/api/{name}", at_once), Route(f"/api/threads/{name}", on_a_thread)]

routes = [
    *route("nearest", lambda word: neighbors(word)),
    *route("analogy", lambda a, b, c: neighbors([b, c], [a])),
    *route("complete", complete),
    *route("map", word_map),
    *route("score", score),
]
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="error")).run([listener])
"""
THEIR_PLOT = """
import sys
from gensim.models import KeyedVectors
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

wv, figure = KeyedVectors.load(sys.argv[1], mmap="r"), Figure((11, 7.5), dpi=150)
places, axes = TSNE(random_state=1).fit_transform(wv.get_normed_vectors()[:300]), figure.gca()
axes.scatter(*places.T)
for word, place in zip(wv.index_to_key, places):
    axes.annotate(word, place, parse_math=False)
figure.savefig(sys.argv[2])
"""
QUESTIONS = {
    "nearest": "nearest?word={w}",
    "analogy": "analogy?a={a}&b={b}&c={w}",
    "complete": "complete?prefix={start}",
}
PREDICTIONS = {
    "predict a centre": "center?before={a}&after={w}",
    "predict a context": "context?word={w}",
}


def cases():
    for table in TINY, USUAL, MILLION, CHINESE:
        if table is not CHINESE:
            yield both("from the command to a first answer", table, first_answer)
        for feature, question in QUESTIONS.items():
            if feature == "nearest" or table is USUAL:
                yield both(feature, table, partial(asking, question), agreement=same_words)
        if table is USUAL:
            yield both(f"nearest, {CLIENTS} clients at once", table, crowd)
            for feature, question in PREDICTIONS.items():
                yield Case(feature, "JSON", "usual", table.name, partial(asking, question, table))
            typo = partial(asking, "nearest?word={w}qz")
            yield both("suggestions for a typo", table, typo, quality=with_suggestions)
            yield both(f"a map of {MAP_WORDS} words", table, mapping, quality=kept_neighbours)
    job = "score a sentence", "JSON", "usual", language_models.USUAL.name
    yield Case(*job, partial(scoring, False), "kenlm", partial(scoring, True), agreement=agreement)
    picture = WORK / "wide" / "out.png"
    yield Case(
        f"plot {MAP_WORDS} words",
        "command line",
        "usual",
        USUAL.name,
        lambda: process(*WORDVANE, "plot", USUAL.file(), "-o", picture, "--size", MAP_WORDS),
        GENSIM,
        lambda: process(*PYTHON, THEIR_PLOT, USUAL.file(".kv"), picture),
    )


def both(feature, table, timing, **figures):
    ours, theirs = partial(timing, table), partial(timing, table, is_peer=True)
    return Case(feature, "JSON", table.size, table.name, ours, GENSIM, theirs, **figures)


def command(table, is_peer):
    if table is language_models.USUAL:
        ours, theirs = (language_models.saved(table, suffix) for suffix in (".wv", ".bin"))
    else:
        ours, theirs = table.file(), table.file(".kv")
    if is_peer:
        return *PYTHON, THEIR_SERVER, theirs
    return *WORDVANE, "explore", ours, "--port", "0"


@contextlib.contextmanager
def serving(table, is_peer):
    """Starts a server, and gives a function that opens a connection to it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command(table, is_peer), **pipes, text=True) as server:
        try:
            yield partial(client, urlsplit(server.stdout.readline().strip()).netloc)
        finally:
            server.kill()


def client(address):
    connection = http.client.HTTPConnection(address)

    def ask(question):
        connection.request("GET", f"/api/{question}")
        if (response := connection.getresponse()).status not in (HTTPStatus.OK, UNKNOWN_WORD):
            raise RuntimeError(response.read())
        return json.load(response)

    return ask


def spelt(question, table):
    a, b, *words = table.words()
    return [question.format(a=quote(a), b=quote(b), w=quote(w), start=quote(w[:3])) for w in words]


def first_answer(table, is_peer=False):
    def start():
        with serving(table, is_peer) as connect:
            return connect()(question)

    question = spelt(QUESTIONS["nearest"], table)[0]
    command(table, is_peer)  # writes the file
    return warm(start, budget=0.5)


def asking(question, table, is_peer=False):
    """The best round in a while, so that a server has time to ready whatever it will."""
    questions = spelt(question, table)
    with serving(table, is_peer) as connect:
        ask = connect()
        ask(questions[0])
        return warm(lambda: list(map(ask, questions)), budget=1, share=len(questions))


def scoring(is_peer):
    def job():
        return [ask(question)["scores"][0]["log10_probability"] for question in questions]

    lines = language_models.HELD_OUT[language_models.USUAL].lines()[:20]
    questions = [f"score?sentence={quote(' '.join(line.split()[:12]))}" for line in lines]
    with serving(language_models.USUAL, is_peer) as connect:
        ask = connect()
        return warm(job, budget=0.5, warm_up=True, share=len(questions))


def with_suggestions(answers):
    return f"{sum(bool(each['suggestions']) for each in answers)} of {len(answers)} have some"


def crowd(table, is_peer=False):
    questions = spelt(QUESTIONS["nearest"], table)
    with serving(table, is_peer) as connect, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [connect() for _ in range(CLIENTS)]
        clients[0](questions[0])

        def timed(way):
            asked = [way + question for question in questions]
            return warm(
                lambda: list(pool.map(lambda ask: list(map(ask, asked)), clients)),
                budget=1.2,
                share=CLIENTS * len(asked),
            )

        return min(map(timed, ("", "threads/") if is_peer else ("",)), key=attrgetter("seconds"))


def mapping(table, is_peer=False):
    with serving(table, is_peer) as connect:
        ask, sizes = connect(), itertools.count(MAP_WORDS)  # a map that was drawn is remembered
        ask("map?size=40")
        return warm(lambda: ask(f"map?size={next(sizes)}")["points"], budget=0.5)


def same_words(ours, theirs):
    def words(answer):
        return [each["word"] for each in answer.get("neighbors", answer.get("words"))]

    return agreement(list(map(words, ours)), list(map(words, theirs)))


def kept_neighbours(points):
    from sklearn.manifold import trustworthiness

    places = np.array([(point["x"], point["y"]) for point in points])
    score = trustworthiness(USUAL.vectors().matrix[: len(places)], places, metric="cosine")
    return f"trustworthiness {score:.3f}"
