"""`python adapters/python ENGINE` puts an engine behind the adapter protocol, and `export CASE` prints a script."""

import functools
import json
import sys
from pathlib import Path

from lance_adapter.engines import NEEDS, start, start_like_pylance
from lance_adapter.protocol import UnsupportedError, serve

if len(sys.argv) == 3 and sys.argv[1] == "export":
    from lance_adapter.export import script

    try:
        sys.stdout.buffer.write(script(json.loads(Path(sys.argv[2]).read_bytes())).encode())
    except UnsupportedError as error:
        sys.exit(f"pylance has no call for a step: {error}")
elif len(sys.argv) == 3 and sys.argv[1] == "like-pylance":
    serve(functools.partial(start_like_pylance, sys.argv[2]))
elif len(sys.argv) == 2 and sys.argv[1] in NEEDS:
    serve(functools.partial(start, sys.argv[1]))
else:
    sys.exit(f"expected one argument, the engine: {', '.join(NEEDS)}")
