"""The entry point of `lcc`: picks the verb and runs it."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from typing import Sequence

from lcc_validator import __version__
from lcc_validator.compute.memory import reuse_freed_memory
from lcc_validator.exits import exit_code_of
from lcc_validator.limits import limit_opencv

# Each verb is the module of its name, with `add_arguments(parser)` and `run(args) -> int`. Only the verb in use is
# imported, which keeps `lcc --help` quick.
VERBS = {
    "check": "judge a calibration on all six axes, from a recording alone",
    "refine": "write a corrected calibration, or find one without a guess",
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
    limit_opencv()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot spell must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # On our thin matrices more threads only spin.
    # What fails in OpenCV gets one line of ours. It and FFmpeg would add one for each frame that a full disk refuses.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

    def run() -> int:
        args = _parse(sys.argv[1:] if argv is None else argv)
        reuse_freed_memory()
        from lcc_validator.compute.forks import allowing_forks  # It imports OpenCV, which `--help` can do without.

        with allowing_forks():
            return int(args.run(args))

    return exit_code_of("lcc", run)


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
