"""The calls that the audit prints as remedies. Each is one expression that needs only `import lance`."""

from typing import Any

import lance


def open_table(uri: str) -> lance.LanceDataset:
    return lance.dataset(uri)


def plugin_config(plugin: str, settings: dict[str, Any]) -> Any:
    return lance.indices.IndexConfig(plugin, settings)


def rebuild_scalar_index(dataset: Any, column: str, kind: Any, settings: dict[str, Any], name: str) -> None:
    dataset.create_scalar_index(column, kind, **settings, name=name, replace=True)


def rebuild_vector_index(dataset: Any, column: str, kind: str, settings: dict[str, Any], name: str) -> None:
    dataset.create_index(column, kind, **settings, name=name, replace=True)
