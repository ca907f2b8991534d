"""The explorer on 200,000 × 300 vectors: start-up in Chromium, queries, and many clients.

Needs the `explore` extra, the `browser` group, and chromium on PATH.
"""

import contextlib
import http.client
import json
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
from harness import WORK, print_header, print_row
from playwright.sync_api import sync_playwright

import wordvane

WORDS, DIM, TOPICS = 200_000, 300, 40
QUERIES, CLIENTS = 200, 20


def vector_file():
    path = WORK / f"explorer-{WORDS}x{DIM}.wv"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        random = np.random.default_rng(0)
        matrix = random.standard_normal((WORDS, DIM), np.float32)
        matrix += matrix[random.integers(TOPICS, size=WORDS)]
        wordvane.Vectors([f"w{row}" for row in range(WORDS)], matrix).save(path)
    return path


@contextlib.contextmanager
def serving(path):
    command = [sys.executable, "-m", "wordvane", "explore", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def client(address):
    """Asks over one kept connection."""
    connection = http.client.HTTPConnection(urlsplit(address).netloc)

    def ask(question):
        connection.request("GET", f"/api/{question}")
        return json.load(connection.getresponse())

    return ask


def milliseconds(job, *arguments):
    began = time.perf_counter()
    job(*arguments)
    return 1000 * (time.perf_counter() - began)


def start_up(path):
    """The browser is open already, and goes to the address as soon as it is printed."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        print_header("From the command until", "seconds")
        began = time.perf_counter()

        def reached(stage):
            print_row(stage, time.perf_counter() - began)

        def shows(selector):
            page.wait_for_function("selector => document.querySelector(selector)", arg=selector)

        with serving(path) as address:
            reached("the address is printed")
            page.goto(address)
            shows(".chip")
            reached("the page is drawn")
            page.get_by_label("Search").fill("w12345")
            page.keyboard.press("Enter")
            shows(".bars")
            reached("a typed word's neighbours are shown")
            shows(".drawing:not([aria-busy]) text[data-role=chosen]")
            reached("its map is shown")


def queries(path):
    vectors, words = wordvane.load_vectors(path), [f"w{row * 97}" for row in range(QUERIES)]
    vectors.prepare()
    with serving(path) as address:
        ask = client(address)
        for question in ["map?size=40", *["nearest?word=w1"] * 100]:  # imports and preparation
            ask(question)
        print_header("Median, in ms", "over HTTP", "in Python")
        jobs = {
            "nearest": ("nearest?word={}", vectors.nearest),
            "analogy": ("analogy?a=w1&b=w2&c={}", lambda word: vectors.analogy("w1", "w2", word)),
            "complete": ("complete?prefix={}", vectors.complete),
        }
        for name, (question, call) in jobs.items():
            remote = [milliseconds(ask, question.format(word)) for word in words]
            local = [milliseconds(call, word) for word in words]
            print_row(name, statistics.median(remote), statistics.median(local))

        print_header("Map", "seconds", "nearest meanwhile: median ms", "slowest ms")
        for question in ("map?around=w5", "map?size=500", "map?size=2000"):
            with ThreadPoolExecutor(1) as pool:
                drawing, waits = pool.submit(milliseconds, client(address), question), []
                while not drawing.done():
                    waits.append(milliseconds(client(address), "nearest?word=w7"))
                    time.sleep(0.02)
            print_row(question, drawing.result() / 1000, statistics.median(waits), max(waits))

        def visit(number):
            ask = client(address)
            return [ask(f"nearest?word={word}")["neighbors"] for word in words[number::CLIENTS] * 5]

        began = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            visits = list(pool.map(visit, range(CLIENTS)))
        seconds = time.perf_counter() - began
    expected = dict(zip(words, vectors.nearest_batch(words), strict=True))
    right = [
        [(each["word"], each["similarity"]) for each in answer] == expected[word]
        for number, answers in enumerate(visits)
        for word, answer in zip(words[number::CLIENTS] * 5, answers, strict=True)
    ]
    print_header("Clients at once", "queries", "right", "a second")
    print_row(CLIENTS, len(right), sum(right), len(right) / seconds)


if __name__ == "__main__":
    wordvane.load_vectors(vector_file()).prepare()  # compiling is paid once, not at each start
    start_up(vector_file())
    queries(vector_file())
