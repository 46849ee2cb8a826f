"""Puts an engine behind the adapter protocol: `python adapters/python ENGINE`."""

import importlib
import sys

from lance_adapter.protocol import serve

# Each is a module of `lance_adapter` with a class `Engine`. Only the one that is asked for has to be installed.
ENGINES = ["pylance"]

if len(sys.argv) != 2 or sys.argv[1] not in ENGINES:
    sys.exit(f"expected one argument, the engine: {', '.join(ENGINES)}")
serve(importlib.import_module(f"lance_adapter.{sys.argv[1]}").Engine())
