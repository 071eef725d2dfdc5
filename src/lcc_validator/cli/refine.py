"""`lcc refine`: a corrected calibration, from a recording alone."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from lcc_validator.cli.data import add_data_arguments, frames_from, named_inputs, selection_from
from lcc_validator.cli.flags import add_force, settings_from
from lcc_validator.cli.link_text import add_joint_flag, link_json, link_lines
from lcc_validator.cli.progress_line import progress_line
from lcc_validator.cli.refine_files import YAML_SUFFIXES, RefineFiles
from lcc_validator.cli.result_table import refinement_table
from lcc_validator.cli.rig_table import described_rig
from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.exits import EXIT_CODES
from lcc_validator.io.calibrations.frame_files.records import FrameFile, Link
from lcc_validator.io.calibrations.frame_files.sensor_frames import chain_in
from lcc_validator.io.calibrations.mounts import Mounts
from lcc_validator.io.calibrations.records import Chain
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.output_kinds import json_kind
from lcc_validator.io.outputs import Outputs
from lcc_validator.io.recorded_rig import RecordedRig, open_rig
from lcc_validator.io.robot import frame_file_at, recorded_frames
from lcc_validator.job import inputs_of
from lcc_validator.limits import MAX_FRAMES
from lcc_validator.report.result_file import WORST_FIRST, error_record
from lcc_validator.rig_refinement import mend, refine_each
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import FORMAT_VERSION

_REFINE_JSON = json_kind(
    "the JSON of lcc refine",
    ("format_version", "changed", "before", "after"),
    ("format_version", "cameras", "links"),
    ("recording", "error"),
)
_BEST_TO_WORST = (0, EXIT_CODES["inconclusive"], EXIT_CODES["warn"], EXIT_BAD_INPUT)


@dataclass(frozen=True)
class _Outcome:
    """What came of one recording."""

    refinements: Mapping[str, Refinement]
    faults: Mapping[str, str]
    """Of the pairs that have none."""
    moved: Sequence[dict[str, Any]]
    links: Sequence[Link]
    written: Sequence[Path]
    inputs: Sequence[Path]

    @property
    def is_rig(self) -> bool:
        return len(self.refinements) + len(self.faults) > 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    about = "the new .yaml, or the mended copy of a URDF, launch file or Autoware's; for a batch, a folder"
    add("--output", type=Path, metavar="NEW", required=True, help=about)
    add("--json", type=Path, metavar="OUT", help="write the axes before and after, or a batch's list of them")
    add("--frames", type=int, metavar="N", default=MAX_FRAMES, help="use at most N frames (default: %(default)s)")
    add_joint_flag(parser)
    add_force(parser)
    add_data_arguments(parser, several=True, settings=("Verdict", "backend"))
    parser.epilog = (
        "exit codes: 0 written, 2 bad input, 3 written but with a doubt or a lens or clock fault, 4 nothing written"
    )


def run(args: argparse.Namespace) -> int:
    output, json_file = args.output.expanduser(), args.json.expanduser() if args.json else None
    frames = frame_file_at(args.calibration)
    if len(args.data) > 1 and not args.pool:
        return _refine_each(_targets(args.data, output, frames), json_file, args)
    files = RefineFiles(output, frames)
    with Outputs(named_inputs(args), force=args.force) as outputs:
        _claim(outputs, [files], json_file)
        outcome = _refine(args.data, files, args, outputs)
        if json_file:
            outputs.write(json_file, json_bytes(_record(args.data[0], outcome)))
    code = _concluded(outcome, files)
    if json_file:
        print(f"wrote {json_file}")
    return code


def _refine_each(targets: Sequence[RefineFiles], json_file: Path | None, args: argparse.Namespace) -> int:
    """Each calibration is saved as it is found, so that an interrupted batch keeps what it has."""
    _claim(Outputs(named_inputs(args), force=args.force), targets, json_file)  # Never entered, it changes nothing.
    codes: list[int] = []
    records: list[dict[str, object]] = []
    with Outputs(named_inputs(args), force=args.force) as summary:
        _claim(summary, [], json_file)
        for path, files in zip(args.data, targets):
            try:
                with Outputs(named_inputs(args), force=args.force) as outputs:
                    files.claim(outputs)
                    outcome = _refine([path], files, args, outputs)
            except InputError as error:
                print(f"lcc: {error}{_earlier_one(files.output)}", file=sys.stderr)
                codes.append(EXIT_BAD_INPUT)
                records.append({"recording": str(path), "error": str(error)})
            else:
                summary.protect(outcome.inputs)
                codes.append(_concluded(outcome, files))
                records.append(_record(path, outcome))
        if json_file:
            summary.write(json_file, json_bytes(records))
    return max(codes, key=_BEST_TO_WORST.index)


def _targets(recordings: Sequence[Path], folder: Path, frames: FrameFile | None) -> list[RefineFiles]:
    suffix = frames.path.suffix if frames else ".yaml"
    if folder.suffix and folder.suffix.lower() in (*YAML_SUFFIXES, suffix):
        raise InputError("several recordings give one file only with --pool; for one file each, name a folder")
    return [RefineFiles(folder / f"{path.resolve().stem}_refined{suffix}", frames) for path in recordings]


def _claim(outputs: Outputs, targets: Sequence[RefineFiles], json_file: Path | None) -> None:
    for files in targets:
        files.claim(outputs)
    if json_file:
        outputs.claim(json_file, _REFINE_JSON)


def _refine(paths: Sequence[Path], files: RefineFiles, args: argparse.Namespace, outputs: Outputs) -> _Outcome:
    """Refine each camera, mend the links that the calibrations are from, and write all that."""
    settings = settings_from(args)
    with open_rig(paths, settings, selection_from(args)) as rig:
        given = rig.calibrations(or_camera=files.frames is None)
        recordings, chains = list(rig.recordings.values()), _chains(rig, files.frames, args.camera)
        mounts = Mounts(files.frames, recorded_frames(paths[0]) if chains else (), args.joint)
        mounts.refuse_unknown_joints(chains.values())
        outputs.protect(path for recording in recordings for path in inputs_of(recording, settings))
        files.claim_for(outputs, rig.file_names, has_links=bool(chains))

        with described_rig(rig), progress_line():
            pairs = refine_each(rig, given, settings, frames_from(args))
        pairs, moved = mend(pairs, chains, mounts, settings)

        inputs = [path for recording in recordings for path in recording.files]
        outputs.protect(inputs)
        refinements = {name: pair.refinement for name, pair in pairs.items()}
        return _Outcome(refinements, rig.faults, moved, mounts.changed, files.write(outputs, pairs, mounts), inputs)


def _chains(rig: RecordedRig, frames: FrameFile | None, camera: str) -> dict[str, Chain]:
    """A folder of frames names none, so there the file's own names have decided."""
    chains = {name: each.chain or (frames and chain_in(frames.tree(), camera)) for name, each in rig.recordings.items()}
    return {name: chain for name, chain in chains.items() if chain}


def _concluded(outcome: _Outcome, files: RefineFiles) -> int:
    """Print what came of it, and give the exit code."""
    print("\n".join(_lines(outcome, files)))
    if not outcome.written:
        return EXIT_CODES["inconclusive"]
    unfinished = (
        each.calibration is None or _has_lens_or_clock_fault(each) or each.doubts
        for each in outcome.refinements.values()
    )
    return EXIT_CODES["warn"] if outcome.faults or any(unfinished) else 0


def _lines(outcome: _Outcome, files: RefineFiles) -> Iterator[str]:
    for name, refinement in outcome.refinements.items():
        yield "\n" + f"{name}\n" * outcome.is_rig + refinement_table(refinement)
        if files.frames and _has_lens_or_clock_fault(refinement):
            yield "The frames alone do not mend this. A lens or a time offset is saved by an output that ends in .yaml."
    yield from (f"\n{name}\nNOT REFINED: {fault}" for name, fault in outcome.faults.items())
    yield from [""] * outcome.is_rig
    yield from (moved["message"] for moved in outcome.moved)
    yield from link_lines(outcome.links)
    if not outcome.written:
        yield f"wrote no calibration{_earlier_one(files.output)}"
    doubts = {files.calibration(name): len(each.doubts) for name, each in outcome.refinements.items()}
    for path in outcome.written:
        count = 0 if files.frames else doubts.get(path, 0)
        yield f"wrote {path}" + (f", with {count} doubt{'s' * (count != 1)} at its top" if count else "")


def _has_lens_or_clock_fault(refinement: Refinement) -> bool:
    """One that is only a second cause stands among the doubts, unless the other cameras have ruled it out."""
    certain = tuple(each for each in refinement.before.findings if each.details.get("separable") is not False)
    return replace(refinement, before=replace(refinement.before, findings=certain)).needs_more


def _earlier_one(output: Path) -> str:
    """A robot may be running on it, so it is not removed."""
    return f"; {output} is left as it was" if output.exists() else ""


def _record(recording: Path, outcome: _Outcome) -> dict[str, object]:
    shared = {"links": list(map(link_json, outcome.links)), "recording": str(recording)}
    cameras = {name: refinement.to_json() for name, refinement in outcome.refinements.items()}
    if not outcome.is_rig:
        return {**cameras.popitem()[1], **shared}
    cameras.update({name: error_record(fault) for name, fault in outcome.faults.items()})
    verdicts = [each.before.verdict for each in outcome.refinements.values()] + ["error"] * len(outcome.faults)
    worst = min(verdicts, key=WORST_FIRST.index)
    return {"format_version": FORMAT_VERSION, "verdict": worst, "cameras": cameras, "moved": outcome.moved, **shared}
