"""`lcc refine`: a corrected calibration file, from a recording alone."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Sequence

import cv2

from lcc_validator.api import refine_recording
from lcc_validator.cli.data import add_data_arguments, described, progress_bar, selection_from
from lcc_validator.cli.flags import settings_from
from lcc_validator.cli.result_table import refinement_table
from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.exits import EXIT_CODES
from lcc_validator.fleet.job import Job, inputs_of
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.gathering import MAX_FRAMES
from lcc_validator.io.recording import Recording, calibration_or_camera, open_pooled
from lcc_validator.report.evidence import json_bytes, plain
from lcc_validator.report.pictures import before_after
from lcc_validator.report.writing import refuse_early, write_files
from lcc_validator.verdict.refinement import Refinement

_PICTURE_SUFFIX = "_before_after.png"
_BEST_TO_WORST = (0, EXIT_CODES["inconclusive"], EXIT_CODES["warn"], EXIT_BAD_INPUT)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=Path, metavar="NEW.yaml", required=True, help="the new file; for a batch, a folder")
    add("--json", type=Path, metavar="OUT", help="write the axes before and after, or a batch's list of them")
    add("--frames", type=int, metavar="N", default=MAX_FRAMES, help="use at most N frames (default: %(default)s)")
    add_data_arguments(parser, several=True, settings=("Verdict", "backend"))
    parser.epilog = "exit codes: 0 written, 2 bad input, 3 written but the lens or clock is at fault, 4 nothing written"


def run(args: argparse.Namespace) -> int:
    output, json_files = args.output.expanduser(), [args.json.expanduser()] if args.json else []
    records: list[object] = []
    if args.pool or len(args.data) == 1:
        return _refine(args.data, output, json_files, args, records)
    targets = _targets(args.data, output)
    inputs = [Path(name) for name in (*args.data, args.calibration, args.intrinsics) if name]
    refuse_early([*targets, *json_files], inputs)
    codes = []
    for path, target in zip(args.data, targets):
        try:
            codes.append(_refine([path], target, [], args, records))
        except InputError as error:
            print(f"lcc: {error}", file=sys.stderr)
            codes.append(EXIT_BAD_INPUT)
            records.append({"recording": str(path), "error": str(error)})
    write_files({path: json_bytes(records) for path in json_files}, inputs)
    return max(codes, key=_BEST_TO_WORST.index)


def _targets(recordings: Sequence[Path], folder: Path) -> list[Path]:
    if folder.suffix.lower() in (".yaml", ".yml"):
        raise InputError("several recordings give one file only with --pool; for one file each, name a folder")
    return [folder / f"{path.resolve().stem}_refined.yaml" for path in recordings]


def _refine(
    paths: Sequence[Path], output: Path, json_files: list[Path], args: argparse.Namespace, records: list[object]
) -> int:
    picture, settings = output.with_name(output.stem + _PICTURE_SUFFIX), settings_from(args)
    with open_pooled(paths, settings, selection_from(args)) as recording:
        given, guessed = calibration_or_camera(recording)
        inputs = inputs_of(Job(recording.path, settings=settings), recording)
        refuse_early([output, picture, *json_files], inputs)
        with described(recording):
            refinement = refine_recording(
                recording, given, guessed=guessed, settings=settings, max_frames=args.frames, progress=progress_bar
            )
        records.append(plain({**refinement.to_json(), "recording": str(paths[0])}))
        files = {path: json_bytes(records[-1]) for path in json_files}
        if refinement.calibration is not None:
            files[output] = calibration_text(refinement.calibration).encode()
        if refinement.changed:
            files[picture] = _picture(recording, refinement)
    write_files(files, inputs)
    print(f"\n{refinement_table(refinement)}")
    for path in files:
        print(f"wrote {path}")
    if refinement.calibration is None:
        return EXIT_CODES["inconclusive"]
    return EXIT_CODES["warn"] if refinement.needs_more else 0


def _picture(recording: Recording, refinement: Refinement) -> bytes:
    """Of the frame that had most edges in view."""
    before, after = refinement.before, refinement.for_images
    assert before.estimate is not None and after is not None
    shown = before.estimate.evidence.richest_frame()
    frame = next(pair for pair in recording.pairs if pair.name == shown.name).frame()
    return bytes(cv2.imencode(".png", before_after(frame, before.calibration, after, shown.twist))[1])
