import threading
import time
from concurrent.futures import ThreadPoolExecutor

from wordvane.explorer import endpoints


def test_no_file_but_the_pages_own_is_served(client, files):
    for path in ("%2e%2e/server.py", "english.wv"):
        assert client.get(path).status_code == 404
    by_path = {"model": str(files["english.wv"]), "word": "cat"}
    assert client.get("api/nearest", params=by_path).status_code == 404


def test_a_slow_map_holds_up_no_other_request(ask, monkeypatch):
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
