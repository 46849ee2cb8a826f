"""The errors by which Lance says that it does not do something. `adapters/refusals.json` lists them."""

import json
import re
from pathlib import Path
from typing import Any

REFUSALS = json.loads((Path(__file__).resolve().parents[2] / "refusals.json").read_text(encoding="utf-8"))


def is_documented(request: dict[str, Any], release: int, message: str) -> bool:
    """The classes of Lance's errors vary, so the text decides."""
    return any(
        all(request.get(field) == value for field, value in refusal["request"].items())
        and re.search(refusal["message"], message)
        for refusal in REFUSALS
    )
