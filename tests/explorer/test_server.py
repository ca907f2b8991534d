import shutil
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

import wordvane
from wordvane import WordvaneError
from wordvane.explorer import endpoints
from wordvane.explorer.loaded_models import load_models
from wordvane.explorer.server import explore


def test_it_listens_on_loopback(explorer):
    assert urlsplit(explorer.address).hostname == "127.0.0.1"


@pytest.mark.parametrize("path", ["", "api/models"])
@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8765", 200),
        ("LOCALHOST", 200),
        ("[::1]:8765", 200),
        ("proxy.example", 200),
        ("other.example", 403),
        ("localhost.other.example:8765", 403),
        ("127.0.0.1.other.example", 403),
        ("", 403),
    ],
)
def test_only_known_host_names_are_answered(client, path, host, status):
    assert client.get(path, headers={"host": host}).status_code == status


def test_other_sites_may_link_to_the_page_but_not_query_it(client):
    foreign = {"sec-fetch-site": "cross-site"}
    assert client.get("api/models", headers=foreign).status_code == 403
    page = client.get("", headers=foreign)
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["content-security-policy"]


def test_oversized_requests_and_other_methods_are_refused(client):
    assert client.get("api/nearest?word=" + "a" * 40_000).status_code == 414
    assert client.request("GET", "api/models", content=b"x" * 1000).status_code == 413
    assert client.post("api/nearest?word=cat").status_code == 405


def test_a_header_without_end_is_refused_and_not_collected(explorer):
    with socket.create_connection(("127.0.0.1", urlsplit(explorer.address).port), 5) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"a" * 100_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_no_file_but_the_pages_own_is_served(client, files):
    for path in ("%2e%2e/server.py", "english.wv"):
        assert client.get(path).status_code == 404
    by_path = {"model": str(files["english.wv"]), "word": "cat"}
    assert client.get("api/nearest", params=by_path).status_code == 404


def test_a_slow_map_holds_up_no_other_question(ask, monkeypatch):
    started, released, draw = threading.Event(), threading.Event(), endpoints.word_map

    def slow(*arguments):
        started.set()
        assert released.wait(60)
        return draw(*arguments)

    monkeypatch.setattr(endpoints, "word_map", slow)
    with ThreadPoolExecutor(8) as clients:
        maps = [clients.submit(ask, "map", size=5) for _ in range(8)]
        assert started.wait(60)
        assert ask("nearest", word="cat")["neighbors"]
        assert not any(each.done() for each in maps)
        released.set()
    assert all(len(each.result()["points"]) == 5 for each in maps)


def test_answers_stay_the_same_once_searches_skip_the_threads(ask, client, monkeypatch):
    first, threads, entry = ask("nearest", word="cat"), set(), endpoints._entry

    def noting(*arguments):
        threads.add(threading.current_thread().name)
        return entry(*arguments)

    monkeypatch.setattr(endpoints, "_entry", noting)
    deadline = time.monotonic() + 120
    while "wordvane explorer" not in threads:
        assert ask("nearest", word="cat") == first
        assert time.monotonic() < deadline
    assert client.get("api/nearest?word=qzx").status_code == 404


def test_a_taken_port_is_one_line_and_closing_frees_it(explorer, files):
    with explore(wordvane.load(files["odd.wv"]), port=0) as first:
        port = urlsplit(first.address).port
        with pytest.raises(WordvaneError, match="another --port"):
            explore(files["odd.wv"], port=port)
    socket.create_server(("127.0.0.1", port)).close()


def test_files_of_one_name_are_told_apart(files, tmp_path):
    for year in ("2015", "2025"):
        (tmp_path / year).mkdir()
        shutil.copy(files["odd.wv"], tmp_path / year / "m.wv")
    sources = [tmp_path / year / "m.wv" for year in ("2015", "2025", "2025")]
    assert list(load_models(sources)) == ["2015/m.wv", "2025/m.wv", "2025/m.wv (2)"]


def test_a_corpus_or_nothing_is_refused():
    with pytest.raises(WordvaneError, match="is a Corpus"):
        load_models([wordvane.prepare(["a b"])])
    with pytest.raises(WordvaneError, match="nothing to explore"):
        load_models([])


def test_an_empty_host_does_not_open_every_interface():
    with pytest.raises(WordvaneError, match="host is empty"):
        explore("model.wv", host="")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(WordvaneError, match=r"\[explore\]"):
        explore("model.wv")
