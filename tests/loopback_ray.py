"""A Ray cluster for tests and benchmarks, which contacts nothing outside this machine.

Left to itself Ray listens on every interface, finds its address by connecting to a public
resolver, and asks cloud metadata services what it runs on, even with usage reporting turned off.
Its options do not reach all of that, so some of its internals are replaced for a while. That has
been checked for one version of Ray, and no other is started.
"""

import contextlib
import os
import secrets
import tempfile
from unittest import mock

CHECKED_VERSION = "2.61."
LONGEST_FOLDER = 20  # characters: Ray puts sockets deep inside it, and their paths are limited

NODE = {
    "include_dashboard": False,
    "num_gpus": 0,
    "resources": {"TPU": 0},  # a node with TPUs asks a metadata service for their kind
    "object_store_memory": 1 << 29,
}


@contextlib.contextmanager
def loopback_cluster(nodes, processors):
    """Several nodes, each with its own scheduler and object store.

    Connect only within this context, from this process or its children: they have the token, and
    take the loopback address for this machine's.
    """
    import ray
    from ray.cluster_utils import Cluster

    if not ray.__version__.startswith(CHECKED_VERSION):
        raise RuntimeError(f"Ray {ray.__version__} is not known to stay on loopback")
    with _confined():
        cluster = Cluster()
        try:
            for _ in range(nodes):
                cluster.add_node(num_cpus=processors, **NODE)
            yield cluster
        finally:
            cluster.shutdown()


@contextlib.contextmanager
def _confined():
    from ray._private import ray_constants
    from ray._private.authentication_test_utils import reset_auth_token_state
    from ray._private.node import Node

    parent = None if len(tempfile.gettempdir()) <= LONGEST_FOLDER or os.name == "nt" else "/tmp"
    with contextlib.ExitStack() as stack:
        folder = tempfile.TemporaryDirectory("", "wv-", parent, ignore_cleanup_errors=True)
        variables = {
            ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # as on a Mac: loopback only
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
        stack.enter_context(mock.patch.dict(os.environ, variables))
        reset_auth_token_state()
        # Ray read both from the environment when it was imported.
        for constant in ("ENABLE_RAY_CLUSTER", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"):
            stack.enter_context(mock.patch.object(ray_constants, constant, False))
        # The first hosts the usage module. The others serve autoscaling and forward logs.
        for process in ("start_api_server", "start_monitor", "start_log_monitor"):
            stack.enter_context(mock.patch.object(Node, process))
        yield
