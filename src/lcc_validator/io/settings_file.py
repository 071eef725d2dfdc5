"""The node's settings file: YAML as people type it, or the dump that dynparam or rqt_reconfigure saves."""

from __future__ import annotations

import re
from typing import Any

from lcc_validator.io.document import parse


def settings_in(text: str) -> dict[str, Any]:
    """Each parameter's value by its name, still as text. No tag in the file is acted on."""
    text = text.lstrip("\N{ZERO WIDTH NO-BREAK SPACE}")
    if not re.sub(r"(?m)#.*|^---", "", text).strip():
        return {}
    document = parse(text)
    # A dump is a pickled dictionary in YAML, in which `groups` repeats every value.
    values = document["dictitems"] if isinstance(document.get("dictitems"), dict) else document
    return {name: value for name, value in values.items() if name != "groups"}
