"""A Ray of our own, which nobody else can use and which contacts nothing outside this machine.

Left to itself Ray listens on every interface, finds its address by connecting to a public
resolver, and asks cloud metadata services what it runs on, even with usage reporting turned off.
Its options do not reach all of that, so some of its internals are replaced for a while. If one of
them is renamed, replacing it fails, and Ray does not start.
"""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

LONGEST_FOLDER = 20  # characters: Ray puts sockets deep inside it, and their paths are limited

NODE: dict[str, Any] = {
    "include_dashboard": False,
    "num_gpus": 0,
    "resources": {"TPU": 0},  # a node with TPUs asks a metadata service for their kind
}
"""Options for every node that is started."""


@contextlib.contextmanager
def on_loopback() -> Iterator[None]:
    """Makes Ray take the loopback address for this machine's, as it does on a Mac."""
    from ray._private import ray_constants

    with (
        _environment({ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


@contextlib.contextmanager
def seclusion() -> Iterator[None]:
    """Nodes started within this context listen on loopback, and ask callers for a new token."""
    from ray._private.authentication_test_utils import reset_auth_token_state
    from ray._private.node import Node

    parent = None if len(tempfile.gettempdir()) <= LONGEST_FOLDER or os.name == "nt" else "/tmp"
    with contextlib.ExitStack() as stack:
        folder = tempfile.TemporaryDirectory("", "wv-", parent, ignore_cleanup_errors=True)
        settings = {
            "RAY_TMPDIR": stack.enter_context(folder),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_enable_metrics_collection": "0",
            # Ray shares the processors with the workers here, so its chores are cut down.
            "RAY_task_events_report_interval_ms": "0",
            "RAY_event_stats": "0",
            "RAY_worker_niceness": "0",
        }
        stack.callback(reset_auth_token_state)
        stack.enter_context(_environment(settings))
        reset_auth_token_state()
        stack.enter_context(on_loopback())
        # The first hosts the usage module. The others serve autoscaling and forward logs.
        for process in ("start_api_server", "start_monitor", "start_log_monitor"):
            stack.enter_context(mock.patch.object(Node, process))
        yield


@contextlib.contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values.keys() & os.environ.keys()}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
