"""Starts the pylance adapter from the path that it was released at. The adapter itself is in `../python`."""

import runpy
import sys
from pathlib import Path

sys.argv[1:] = ["pylance"]
runpy.run_path(str(Path(__file__).resolve().parent.parent / "python"), run_name="__main__")
