"""Serving the explorer from a background thread."""

import contextlib
import ipaddress
import logging
import socket
import threading
from html import escape
from typing import Any, Self

from wordvane.errors import WordvaneError, import_optional
from wordvane.explorer.loaded_models import Source, load_models
from wordvane.settings.explorer import ServerSettings

USUAL_PORT = 8765
CLOSING_SECONDS = 2
# Windows delivers Ctrl-C only between waits.
WAIT_SECONDS = 0.5

log = logging.getLogger(__name__)


class Explorer:
    """A running explorer. It ends at `close`, at the end of a `with` block, or with the process."""

    address: str
    """The URL to open in a browser."""

    def __init__(self, address: str, server: Any, thread: threading.Thread) -> None:
        self.address = address
        self._server, self._thread = server, thread

    def wait(self) -> None:
        """Blocks until the explorer is closed."""
        while self._thread.is_alive():
            self._thread.join(WAIT_SECONDS)

    def close(self) -> None:
        """Stops serving."""
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Explorer({self.address})"

    def _repr_html_(self) -> str:
        return f'<a href="{escape(self.address)}" target="_blank">{escape(self.address)}</a>'


def explore(
    *models: Source,  # which leaves no room for the ParamSpec of `with_options`
    host: str = ServerSettings.host,
    port: int | None = ServerSettings.port,
    allow_host: str | None = ServerSettings.allow_host,
    threads: int = ServerSettings.threads,
) -> Explorer:
    """Serves a page about some models or files from a background thread, and returns.

    Whoever can reach `host` can query the models. `port` is by default 8765, or any free port if
    that is taken. `allow_host` is one more host name that browsers may use, such as a proxy's.
    `threads` answer the queries; -1 is every core.
    """
    settings = ServerSettings(host=host, port=port, allow_host=allow_host, threads=threads)
    uvicorn = import_optional("uvicorn", extra="explore")
    application = import_optional("wordvane.explorer.application", extra="explore").Application(
        load_models(models), [settings.host, settings.allow_host or ""], settings.threads
    )
    listener = _listen(settings)
    address = _address(listener)
    configuration = uvicorn.Config(
        application,
        interface="asgi3",
        lifespan="off",
        ws="none",
        http="h11",  # httptools, which uvicorn prefers if it is installed, puts no limit on headers
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=CLOSING_SECONDS,
    )
    server = uvicorn.Server(configuration)

    def serve() -> None:
        with listener, contextlib.closing(application):
            server.run([listener])

    thread = threading.Thread(target=serve, name="wordvane explorer", daemon=True)
    thread.start()
    return Explorer(address, server, thread)


def _listen(settings: ServerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    for port in [USUAL_PORT, 0] if settings.port is None else [settings.port]:
        try:
            listener = socket.create_server((settings.host, port), family=family)
        except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
            failure = getattr(error, "strerror", None) or error
        else:
            # asyncio sets this only on its own sockets; without it each answer waits 40 ms.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise WordvaneError(f"cannot listen: {failure}; choose another --port or --host")


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(host)
    if not bound.is_loopback:
        log.warning(f"Listening on {host}: whoever can reach this machine can query the models.")
    if bound.is_unspecified:
        host = "127.0.0.1" if bound.version == 4 else "::1"
    return f"http://{host if bound.version == 4 else f'[{host}]'}:{port}/"
