"""`lcc refine`: a corrected calibration file, from a recording alone."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Sequence

import numpy as np

from lcc_validator import pipeline
from lcc_validator.api import options_for
from lcc_validator.cli.data import (
    add_data_arguments,
    described,
    frames_from,
    named_inputs,
    progress_bar,
    selection_from,
)
from lcc_validator.cli.flags import add_force, settings_from
from lcc_validator.cli.result_table import refinement_table
from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.exits import EXIT_CODES
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.output_kinds import COMMENT_BY_SUFFIX, Seal, json_kind
from lcc_validator.io.outputs import Outputs
from lcc_validator.io.pictures import picture_bytes
from lcc_validator.io.recording import Recording, calibration_or_camera, open_pooled
from lcc_validator.job import inputs_of
from lcc_validator.limits import MAX_FRAMES
from lcc_validator.report.pictures import before_after
from lcc_validator.verdict.refinement import Refinement

_PICTURE_SUFFIX = "_before_after.png"
_CALIBRATION_SEAL, _PICTURE_SEAL = Seal("lcc refine"), Seal("lcc refine", COMMENT_BY_SUFFIX[".png"])
_REFINE_JSON = json_kind(
    "the JSON of lcc refine", ("format_version", "changed", "before", "after"), ("recording", "error")
)
_BEST_TO_WORST = (0, EXIT_CODES["inconclusive"], EXIT_CODES["warn"], EXIT_BAD_INPUT)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=Path, metavar="NEW.yaml", required=True, help="the new file; for a batch, a folder")
    add("--json", type=Path, metavar="OUT", help="write the axes before and after, or a batch's list of them")
    add("--frames", type=int, metavar="N", default=MAX_FRAMES, help="use at most N frames (default: %(default)s)")
    add_force(parser)
    add_data_arguments(parser, several=True, settings=("Verdict", "backend"))
    parser.epilog = (
        "exit codes: 0 written, 2 bad input, 3 written but with a doubt or a lens or clock fault, 4 nothing written"
    )


def run(args: argparse.Namespace) -> int:
    output, json_file = args.output.expanduser(), args.json.expanduser() if args.json else None
    if len(args.data) > 1 and not args.pool:
        return _refine_each(_targets(args.data, output), json_file, args)
    with Outputs(named_inputs(args), force=args.force) as outputs:
        _claim(outputs, [output], json_file)
        refinement, _ = _refine(args.data, output, args, outputs)
        if json_file:
            outputs.write(json_file, json_bytes(_record(args.data[0], refinement)))
    code = _concluded(refinement, output)
    if json_file:
        print(f"wrote {json_file}")
    return code


def _refine_each(targets: Sequence[Path], json_file: Path | None, args: argparse.Namespace) -> int:
    """Each calibration is saved as it is found, so that an interrupted batch keeps what it has."""
    _claim(Outputs(named_inputs(args), force=args.force), targets, json_file)  # Never entered, it changes nothing.
    codes: list[int] = []
    records: list[dict[str, object]] = []
    with Outputs(named_inputs(args), force=args.force) as summary:
        _claim(summary, [], json_file)
        for path, target in zip(args.data, targets):
            try:
                with Outputs(named_inputs(args), force=args.force) as outputs:
                    _claim(outputs, [target])
                    refinement, inputs = _refine([path], target, args, outputs)
            except InputError as error:
                print(f"lcc: {error}{_earlier_one(target)}", file=sys.stderr)
                codes.append(EXIT_BAD_INPUT)
                records.append({"recording": str(path), "error": str(error)})
            else:
                summary.protect(inputs)
                codes.append(_concluded(refinement, target))
                records.append(_record(path, refinement))
                del refinement  # It holds every frame's maps, and would while the next recording's are made.
        if json_file:
            summary.write(json_file, json_bytes(records))
    return max(codes, key=_BEST_TO_WORST.index)


def _targets(recordings: Sequence[Path], folder: Path) -> list[Path]:
    if folder.suffix.lower() in (".yaml", ".yml"):
        raise InputError("several recordings give one file only with --pool; for one file each, name a folder")
    return [folder / f"{path.resolve().stem}_refined.yaml" for path in recordings]


def _claim(outputs: Outputs, calibrations: Sequence[Path], json_file: Path | None = None) -> None:
    for path in calibrations:
        outputs.claim(path, _CALIBRATION_SEAL.kind)
        outputs.claim(_picture_beside(path), _PICTURE_SEAL.kind)
    if json_file:
        outputs.claim(json_file, _REFINE_JSON)


def _refine(
    paths: Sequence[Path], output: Path, args: argparse.Namespace, outputs: Outputs
) -> tuple[Refinement, list[Path]]:
    """Refine, and write the calibration and its picture. Also gives the files that were read."""
    settings = settings_from(args)
    with open_pooled(paths, settings, selection_from(args)) as recording:
        given, guessed = calibration_or_camera(recording)
        outputs.protect(inputs_of(recording, settings))
        options = replace(options_for(recording, settings), max_frames=frames_from(args), progress=progress_bar)
        with described(recording):
            refinement = pipeline.refine(recording, given, options, guessed=guessed)
        outputs.protect(recording.files)
        if refinement.calibration is not None:
            text = calibration_text(refinement.calibration, doubts=refinement.doubts)
            outputs.write(output, _CALIBRATION_SEAL.on(text.encode()))
            outputs.discard(_picture_beside(output), _PICTURE_SEAL.kind)
        if refinement.changed:
            outputs.write(_picture_beside(output), _PICTURE_SEAL.on(_picture(recording, refinement)))
        return refinement, recording.files


def _concluded(refinement: Refinement, output: Path) -> int:
    """Print what came of it, and give the exit code."""
    print(f"\n{refinement_table(refinement)}")
    if refinement.calibration is None:
        print(f"wrote no calibration{_earlier_one(output)}")
        return EXIT_CODES["inconclusive"]
    doubts = len(refinement.doubts)
    print(f"wrote {output}" + (f", with {doubts} doubt{'s' * (doubts != 1)} at its top" if doubts else ""))
    if refinement.changed:
        print(f"wrote {_picture_beside(output)}")
    return EXIT_CODES["warn"] if refinement.needs_more or refinement.doubts else 0


def _earlier_one(output: Path) -> str:
    """A robot may be running on it, so it is not removed."""
    return f"; {output} is left as it was" if output.exists() else ""


def _record(recording: Path, refinement: Refinement) -> dict[str, object]:
    return {**refinement.to_json(), "recording": str(recording)}


def _picture_beside(calibration: Path) -> Path:
    return calibration.with_name(calibration.stem + _PICTURE_SUFFIX)


def _picture(recording: Recording, refinement: Refinement) -> bytes:
    """Of the frame that had most edges in view."""
    before, after = refinement.before, refinement.for_images
    assert before.estimate is not None and after is not None
    shown = before.estimate.objective.frames[int(np.bincount(before.estimate.objective.frame).argmax())]
    frame = next(pair for pair in recording.pairs if pair.name == shown.name).frame()
    return picture_bytes(".png", before_after(replace(frame, twist=shown.twist), before.calibration, after))
