"""`lcc verify`: whether a report and its inputs are as they were."""

from __future__ import annotations

import argparse
from pathlib import Path

from lcc_validator.exits import EXIT_CODES
from lcc_validator.report.evidence import EVIDENCE
from lcc_validator.report.pages import PAGE
from lcc_validator.report.tables import printable
from lcc_validator.report.verification import verify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", metavar="REPORT_DIR", type=Path, help="a folder written by --report")
    parser.add_argument(
        "--no-inputs", action="store_true", help="check the report alone, where the data is not at hand"
    )
    parser.epilog = "exit codes: 0 unchanged, 1 something changed, is missing or was added, 2 not a report"


def run(args: argparse.Namespace) -> int:
    path = args.report.expanduser()
    found = verify(path.parent if path.name in (PAGE, EVIDENCE) else path, inputs=not args.no_inputs)
    for fault, file in found.faults:
        print(printable(f"{fault}: {file}"))
    inputs = "no inputs" if args.no_inputs else f"{found.inputs} input{'s' * (found.inputs != 1)}"
    hashed = f"{found.files} report files and {inputs}"
    if not found.sees_additions:
        print("This report does not record what was looked for, so files that were added since are not noticed.")
    if not found.faults:
        print(f"UNCHANGED: {hashed}")
        return EXIT_CODES["pass"]
    if all(fault == "missing input" for fault, _ in found.faults):
        print("If the data is elsewhere, --no-inputs checks the report alone.")
    print(f"CHANGED: {len(found.faults)} of {hashed}")
    return EXIT_CODES["fail"]
