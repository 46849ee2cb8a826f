"""A Ray cluster on this machine. Its user must be in a network namespace that has only loopback."""

from __future__ import annotations

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from suite import PROJECT


@contextlib.contextmanager
def nodes(count: int) -> Iterator[tuple[Any, list[Any]]]:
    """The cluster and its workers, each of which has one core of its own. The head does no work."""
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            PYTHONPATH=str(PROJECT / "runner/python"),
            RAY_TMPDIR=folder,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=secrets.token_hex(),  # Or Ray would write one into the home folder.
        )
        from ray.cluster_utils import Cluster  # It reads those variables when it is imported.

        small = {"object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1"}
        cluster, workers = (
            Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small}),
            [],
        )
        try:
            for number in range(count):
                os.sched_setaffinity(0, {cores[number % len(cores)]})
                workers.append(cluster.add_node(num_cpus=1, **small))
            os.sched_setaffinity(0, cores)
            os.environ["RAY_ADDRESS"] = cluster.address
            yield cluster, workers
        finally:
            cluster.shutdown()


def start_audit(*arguments: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "lance_conformance.ray", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
