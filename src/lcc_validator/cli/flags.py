"""The flags that are made from the table of settings, and `--force`."""

from __future__ import annotations

import argparse
from typing import Collection

from lcc_validator.errors import InputError
from lcc_validator.settings import PARAMETERS, Settings


def add_settings(parser: argparse.ArgumentParser, wanted: Collection[str]) -> None:
    """Offer as flags the settings whose name or group is wanted."""
    section = parser.add_argument_group("settings")
    for name, parameter in PARAMETERS.items():
        if parameter.live_only or not (name in wanted or parameter.group in wanted):
            continue
        flag, text = name.replace("_", "-"), f"{parameter.help} (default: {parameter.default or 'none'})"
        if isinstance(parameter.default, bool):
            text = f"{parameter.help} (default: {'on' if parameter.default else 'off'})"
            section.add_argument(f"--{flag}", action="store_true", default=None, help=text)
            section.add_argument(f"--no-{flag}", action="store_false", default=None, dest=name)
        elif parameter.switch:
            section.add_argument(f"--{flag}", action="store_const", const="true", help=text)
            section.add_argument(f"--no-{flag}", action="store_const", const="false", dest=name)
        else:
            section.add_argument(
                f"--{flag}", type=type(parameter.default), choices=parameter.choices or None, help=text
            )


def add_force(parser: argparse.ArgumentParser) -> None:
    text = "replace an existing file even if it is not lcc's own output of the same kind; never an input"
    parser.add_argument("--force", action="store_true", help=text)


def settings_from(args: argparse.Namespace) -> Settings:
    """The defaults with the given flags applied."""
    given = {name: value for name, value in vars(args).items() if name in PARAMETERS and value is not None}
    settings, refusals = Settings().updated(given)
    if refusals:
        raise InputError("; ".join(refusals))
    return settings
