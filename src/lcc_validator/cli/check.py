"""`lcc check`: the verdict on a calibration, from a recording alone."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Iterable, Iterator, TypeVar

from tqdm import tqdm

from lcc_validator.api import check_recording
from lcc_validator.cli.data import add_data_arguments, opened
from lcc_validator.cli.flags import settings_from
from lcc_validator.cli.result_table import result_table
from lcc_validator.errors import blaming
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.gathering import MAX_FRAMES
from lcc_validator.io.staging import staged
from lcc_validator.verdict.rule import named_axes

T = TypeVar("T")

EXIT_CODES = {"pass": 0, "fail": 1, "warn": 3, "inconclusive": 4}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--axes", metavar="LIST", default=",".join(AXES), help="the axes to give a verdict on (default: %(default)s)")
    add("--json", type=Path, metavar="OUT", help="write the result")
    add("--frames", type=int, metavar="N", default=MAX_FRAMES, help="use at most N frames (default: %(default)s)")
    add_data_arguments(parser, settings=("Verdict", "backend"))
    parser.epilog = "exit codes: 0 pass, 1 fail, 2 bad input, 3 warn, 4 inconclusive"


def run(args: argparse.Namespace) -> int:
    settings, axes = settings_from(args), named_axes(args.axes)
    with opened(args.data, args) as (recording, calibration):
        recording.stereo()  # Its files are inputs too.
        masks = [Path(settings.image_mask).expanduser()] if settings.image_mask else []
        with staged(recording.files + masks) as staging:
            scratch = staging.path_for(args.json) if args.json else None
            result = check_recording(
                recording, calibration, axes=axes, settings=settings, max_frames=args.frames, progress=progress_bar
            )
            if scratch:
                with blaming(args.json):
                    scratch.write_text(json.dumps(result.to_json(), indent=2) + "\n", encoding="utf-8")
    print(f"\n{result_table(result)}")
    return EXIT_CODES[result.verdict]


def progress_bar(items: Iterator[T], count: int) -> Iterable[T]:
    """Shown on a terminal only."""
    return tqdm(items, total=count, unit="frame", leave=False, disable=None)
