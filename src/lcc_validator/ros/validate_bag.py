"""`validate_bag`: runs validate_bag.launch and exits with the verdict's code, which roslaunch cannot pass on."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from lcc_validator.errors import InputError
from lcc_validator.exits import EXIT_CODES, exit_code_of
from lcc_validator.io.document import full_path
from lcc_validator.io.outputs import Outputs
from lcc_validator.live.verdict_text import summary
from lcc_validator.report.result_file import RESULT_JSON
from lcc_validator.ros.playback import launch_command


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
    parser.add_argument("--json", type=Path, metavar="OUT", help="write the result")
    parser.add_argument("--force", action="store_true", help="replace OUT even if it is no result; never an input")
    args = parser.parse_intermixed_args()
    if stray := [argument for argument in args.arguments if ":=" not in argument]:
        raise InputError(f"{stray[0]} is not NAME:=VALUE; name a calibration as calibration_file:={stray[0]}")
    # Any value may name a file that the node reads.
    inputs = [args.bag, *(full_path(argument.partition(":=")[2]) for argument in args.arguments)]
    with Outputs(inputs, force=args.force, make_folders=False) as outputs:
        if args.json:
            outputs.claim(args.json, RESULT_JSON)
        content = _played(args.bag, args.arguments)
        if args.json:
            outputs.write(args.json, content)
    report = json.loads(content)
    print(summary(report))
    return EXIT_CODES[report["verdict"]]


def _played(bag: Path, arguments: list[str]) -> bytes:
    """The result's JSON."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "verdict.json")
        with subprocess.Popen(launch_command("validate_bag.launch", bag, [*arguments, f"result:={result}"])) as launch:
            try:
                launch.wait()
            finally:
                launch.terminate()  # Not killed, so that it ends its master and nodes.
                launch.wait()
        if not result.exists():
            raise InputError(f"{bag}: no frame could be judged; the lines above say why")
        return result.read_bytes()
