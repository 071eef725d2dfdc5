"""The one way in which values become JSON, for files and for topics.

JSON has no NaN and no infinity. Python would write them all the same, and other parsers would then refuse the text.
"""

from __future__ import annotations

import json
from typing import Any

_FILE_INDENT = 2  # spaces; stored reports are hashed as they are laid out


def json_text(value: Any, indent: int | None = None) -> str:
    """The value as JSON, with null for each number that is not finite. Without an indent it takes one line."""
    try:
        return json.dumps(value, indent=indent, allow_nan=False)
    except ValueError:  # Rare, so the overlay's cues do not pay for a second pass on every frame.
        return json.dumps(plain(value), indent=indent, allow_nan=False)


def json_bytes(value: Any) -> bytes:
    """The content of a JSON file."""
    return f"{json_text(value, _FILE_INDENT)}\n".encode()


def plain(value: Any) -> Any:
    """The value as it would be read back from its JSON."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)
