"""Writes config/settings.yaml and docs/parameters.md from the table in settings.py. Run it after changing that."""

from __future__ import annotations

import json
import sys
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "src"))

from lcc_validator.settings import PANEL, STARTUP_PARAMETERS, Parameter  # noqa: E402

ALL = (*STARTUP_PARAMETERS.values(), *PANEL)

DOCS_HEAD = """# Parameters

<!-- Written by scripts/write_reference.py from src/lcc_validator/settings.py. -->

These are private parameters of `validator_node`. Set them in a copy of `config/settings.yaml` (`settings_file:=`) or,
all but the start-up group, live in rqt_reconfigure. Those that apply to a recording are also `lcc` flags: `point_size`
is `--point-size`. `clock_is_exact` takes no value there: it is `--clock-is-exact` or `--no-clock-is-exact`.

In the file, numbers may be quoted or written as `3e-2`, choices may be in any case, and `$(find PKG)` and `$(env NAME)`
are put in. A value that cannot be read stops the launch with its name; live, it is refused. One out of range is
clamped, and an unknown name is ignored, each with a line in the log. A launch argument overrides the file.

Tuning that `dynparam dump` or rqt_reconfigure has saved can be loaded by either of them, and serves as a
`settings_file` too. Nudges always start at zero: `~save_calibration` is what keeps one.

`reset_to_defaults` returns the Pairing and Image groups and `clock_is_exact`, which describe the rig, to their values
at launch, and leaves the Nudge group as it is.
"""


def allowed(item: Parameter) -> str:
    return "{} to {}".format(*item.limits) if item.limits else ", ".join(item.choices)


def settings_file() -> str:
    lines = ["# Parameters of validator_node, each at its default. Remove the # before one to change it."]
    for group, items in groupby((item for item in ALL if item.group not in ("Nudge", "Reset")), lambda i: i.group):
        lines += ["", f"## {group}"]
        for item in items:
            note = f"{item.help} ({allowed(item)})" if allowed(item) else item.help
            lines.append(f"#{item.name}: {json.dumps(item.default)}  # {note}")
    return "\n".join(lines) + "\n"


def docs_page() -> str:
    lines = [DOCS_HEAD.rstrip()]
    for group, items in groupby(ALL, lambda item: item.group):
        lines += ["", f"## {group}", "", "| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
        lines += [f"| `{item.name}` | `{json.dumps(item.default)}` | {allowed(item)} | {item.help} |" for item in items]
    return "\n".join(lines) + "\n"


FILES = {ROOT / "config" / "settings.yaml": settings_file(), ROOT / "docs" / "parameters.md": docs_page()}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text, encoding="utf-8")
