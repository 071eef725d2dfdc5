"""The entry point of `lcc`: picks the verb, and turns errors into exit codes."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import traceback
from typing import Sequence

from lcc_validator import __version__
from lcc_validator.errors import EXIT_BAD_INPUT, InputError

EXIT_CRASH = 70
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

# Each verb is the module of its name, with `add_arguments(parser)` and `run(args) -> int`. Only the verb in use is
# imported, which keeps `lcc --help` quick.
VERBS = {
    "check": "judge a calibration on all six axes, from a recording alone",
    "falsify": "test the check on your data: the calibration must pass, and a wrong copy of it fail",
    "verify": "hash a report and its inputs again, and name what changed",
    "overlay": "draw the LiDAR on the images of a recording, with the quick cues",
    "convert": "write any tool's calibration in the form that another program takes",
    "diff": "compare two calibrations per axis",
    "simulate": "write a simulated recording whose calibration is known exactly",
    "bag": "write any recording as a ROS 1 bag",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one `lcc` command and return its exit code."""
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        code = int(args.run(args))
        sys.stdout.flush()
        return code
    except InputError as error:
        print(f"lcc: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # As in `lcc ... | head`. Python would fail again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except Exception:  # Python's own exit code, 1, would read as the verdict "fail".
        traceback.print_exc()
        return EXIT_CRASH


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="lcc", description="Tells whether a LiDAR-camera calibration is right.")
    parser.add_argument("--version", action="version", version=f"lcc {__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for name, summary in VERBS.items():
        verb = verbs.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = importlib.import_module(f"lcc_validator.cli.{name}")
            module.add_arguments(verb)
            verb.set_defaults(run=module.run)
    return parser.parse_args(argv)
