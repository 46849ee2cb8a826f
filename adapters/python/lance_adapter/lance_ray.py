"""lance-ray, on a cluster of its own on this machine."""

from __future__ import annotations

import os
import secrets
from itertools import chain
from typing import Any

# The cluster listens on loopback alone, reports to nobody, and leaves no token in the user's home.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}

import lance
import lance_ray
import pyarrow as pa
import ray

from .protocol import require
from .split import SplitEngine, calls_with

WORKERS = 2


def build(uri: str, name: str, column: str, type: str, groups: list[list[int]], settings: dict[str, Any]) -> None:
    split = {"fragment_ids": [*chain(*groups)], "num_segments": len(groups), "num_workers": min(len(groups), WORKERS)}
    lance_ray.create_scalar_index(uri, column=column, index_type=type, name=name, **split, **settings)


CALLS = calls_with(build)


@CALLS.answers("add_column", copy_of=...)
def copy_column(uri: str, column: str, type: str, copy_of: str) -> None:
    require(copy_of in lance.dataset(uri).schema.names, "the adapter copies only a whole column")
    lance_ray.add_columns(
        uri, transform=lambda rows: pa.record_batch({column: rows[copy_of]}), read_columns=[copy_of], concurrency=1
    )


def Engine() -> SplitEngine:
    engine = SplitEngine("lance-ray", "lance-ray", CALLS)
    small = {"num_cpus": WORKERS, "num_gpus": 0, "object_store_memory": 100 << 20}
    # `local` keeps it from joining the cluster of RAY_ADDRESS.
    ray.init("local", include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1", **small)
    return engine
