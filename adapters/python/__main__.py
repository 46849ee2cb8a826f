"""`python adapters/python ENGINE` puts an engine behind the adapter protocol. `export CASE ENGINE` prints a script."""

import functools
import json
import sys
from pathlib import Path

from lance_adapter.engines import NEEDS, start, start_like_pylance
from lance_adapter.protocol import UnsupportedError, serve

if len(sys.argv) == 4 and sys.argv[1] == "export":
    from lance_adapter.export import script

    try:
        sys.stdout.buffer.write(script(json.loads(Path(sys.argv[2]).read_bytes()), sys.argv[3]).encode())
    except UnsupportedError as error:
        sys.exit(f"no script for {sys.argv[3]} can take the case: {error}")
elif len(sys.argv) == 3 and sys.argv[1] == "like-pylance":
    serve(functools.partial(start_like_pylance, sys.argv[2]))
elif len(sys.argv) == 2 and sys.argv[1] in NEEDS:
    serve(functools.partial(start, sys.argv[1]))
else:
    sys.exit(f"expected one argument, the engine: {', '.join(NEEDS)}")
