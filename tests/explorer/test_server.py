import socket
import sys
from urllib.parse import urlsplit

import pytest

import wordvane
from wordvane import WordvaneError
from wordvane.explorer.server import explore


def test_it_listens_on_loopback(explorer):
    assert urlsplit(explorer.address).hostname == "127.0.0.1"


def test_a_header_without_end_is_refused_and_not_collected(explorer):
    with socket.create_connection(("127.0.0.1", urlsplit(explorer.address).port), 5) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"a" * 100_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_a_taken_port_is_one_line_and_closing_frees_it(explorer, files):
    with explore(wordvane.load(files["odd.wv"]), port=0) as first:
        port = urlsplit(first.address).port
        with pytest.raises(WordvaneError, match="another --port"):
            explore(files["odd.wv"], port=port)
    socket.create_server(("127.0.0.1", port)).close()


def test_an_empty_host_does_not_open_every_interface():
    with pytest.raises(WordvaneError, match="host is empty"):
        explore("model.wv", host="")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(WordvaneError, match=r"\[explore\]"):
        explore("model.wv")
