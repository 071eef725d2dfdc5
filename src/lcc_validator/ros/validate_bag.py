"""`validate_bag`: runs validate_bag.launch and exits with the verdict's code, which roslaunch cannot pass on."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.exits import EXIT_CODES, exit_code_of
from lcc_validator.io.atomic import write_text
from lcc_validator.ros.playback import launch_command
from lcc_validator.ros.verdict_text import summary


def main() -> int:
    return exit_code_of("validate_bag", _run)


def _run() -> int:
    parser = argparse.ArgumentParser(
        prog="validate_bag",
        description="Plays a bag through the node and exits with the verdict.",
        epilog="exit codes: 0 pass, 1 fail, 2 bad input, 3 warn, 4 inconclusive",
    )
    parser.add_argument("bag", type=Path)
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="for the launch, as calibration_file:=F")
    parser.add_argument("--json", type=Path, metavar="OUT", help="write the result; it must be a new file")
    args = parser.parse_intermixed_args()
    if stray := [argument for argument in args.arguments if ":=" not in argument]:
        raise InputError(f"{stray[0]} is not NAME:=VALUE; name a calibration as calibration_file:={stray[0]}")
    if args.json and args.json.exists():
        raise InputError(f"{args.json}: exists already")
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "verdict.json")
        subprocess.run(launch_command("validate_bag.launch", args.bag, [*args.arguments, f"result:={result}"]))
        if not result.exists():
            print(f"validate_bag: {args.bag}: no frame could be judged; the lines above say why", file=sys.stderr)
            return EXIT_BAD_INPUT
        text = result.read_text(encoding="utf-8")
    if args.json:
        write_text(args.json, text, overwrite=False)
    report = json.loads(text)
    print(summary(report))
    return EXIT_CODES[report["verdict"]]
