"""The engines, and what each needs installed. Only the one that is asked for has to be there."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import re
import shlex
import sys
from typing import NamedTuple

from .protocol import Engine, MissingError


class Needs(NamedTuple):
    distribution: str
    module: str
    oldest: str


# Each key also names a module of this package, whose `Engine()` starts it.
NEEDS = {
    "pylance": Needs("pylance", "lance", "0.36"),
    "lancedb": Needs("lancedb", "lancedb", "0.25"),
    "duckdb": Needs("duckdb", "duckdb", "1.5"),
    "lance-ray": Needs("lance-ray", "lance_ray", "0.5"),
    "daft": Needs("daft-lance", "daft_lance", "0.6"),
}


def start(key: str) -> Engine:
    name, module, oldest = NEEDS[key]
    install = shlex.join([sys.executable, "-m", "pip", "install", f"{name}>={oldest}"])
    if importlib.util.find_spec(module) is None:
        raise MissingError(f"{name} is not installed; run: {install}")
    version = installed_version(name)
    if version and numbers(version) < numbers(oldest):
        raise MissingError(f"{name} {version} is too old; run: {install}")
    try:
        engine: Engine = importlib.import_module(f"{__package__}.{key.replace('-', '_')}").Engine()
    except ImportError as error:
        cause = " ".join(str(error).split())
        raise MissingError(f"{name} cannot be imported ({cause}); run: {install} --force-reinstall") from error
    return engine


def start_like_pylance(module: str) -> Engine:
    """The module takes the place of `lance`."""
    try:
        for part in ("", ".dataset", ".file", ".indices", ".query"):
            sys.modules[f"lance{part}"] = importlib.import_module(module + part)
        engine: Engine = importlib.import_module(f"{__package__}.pylance").Engine()
    except ImportError as error:
        raise MissingError(f"{module} cannot take the place of `lance` in {sys.executable}: {error}") from error
    return engine


def installed_version(name: str) -> str | None:
    """None for a source tree that was never installed."""
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]
