"""Puts an engine behind the adapter protocol: `python adapters/python ENGINE`."""

import functools
import sys

from lance_adapter.engines import NEEDS, start
from lance_adapter.protocol import serve

if len(sys.argv) != 2 or sys.argv[1] not in NEEDS:
    sys.exit(f"expected one argument, the engine: {', '.join(NEEDS)}")
serve(functools.partial(start, sys.argv[1]))
