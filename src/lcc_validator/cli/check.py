"""`lcc check`: the verdict on a calibration, from a recording alone."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Mapping

from lcc_validator.cli.batch import add_batch_arguments, check_batch, is_batch
from lcc_validator.cli.data import (
    add_data_arguments,
    described,
    frames_from,
    named_inputs,
    selection_from,
)
from lcc_validator.cli.flags import add_force, settings_from
from lcc_validator.cli.progress_line import progress_line
from lcc_validator.cli.result_files import ResultFiles
from lcc_validator.cli.result_table import result_table
from lcc_validator.cli.rig_table import described_rig, rig_table
from lcc_validator.errors import EXIT_BAD_INPUT
from lcc_validator.exits import EXIT_CODES
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.lookups import Lookups, noting
from lcc_validator.io.recorded_rig import RecordedRig, open_rig
from lcc_validator.job import Job, Outcome, examine, inputs_of
from lcc_validator.limits import MAX_FRAMES
from lcc_validator.report.folder import claim_report_files
from lcc_validator.report.pages import CANDIDATE, CORRECTED
from lcc_validator.report.result_file import RESULT
from lcc_validator.rig_job import examine_rig, rig_report_names
from lcc_validator.verdict.rule import named_axes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, several=True)
    parser.add_argument("--csv", type=Path, metavar="OUT", help="write a row for each recording")
    parser.add_argument("--junit", type=Path, metavar="OUT", help="write JUnit XML, a test case for each recording")
    add_batch_arguments(parser)
    parser.epilog = "exit codes: 0 pass, 1 fail, 2 bad input, 3 warn, 4 inconclusive; a batch exits with its worst"


def add_job_arguments(parser: argparse.ArgumentParser, *, several: bool = False) -> None:
    """The flags that `job_from` and `ResultFiles` read."""
    add = parser.add_argument
    add("--axes", metavar="LIST", default=",".join(AXES), help="the axes to give a verdict on (default: %(default)s)")
    add("--frames", type=int, metavar="N", default=MAX_FRAMES, help="use at most N frames (default: %(default)s)")
    add("--json", type=Path, metavar="OUT", help="write the result" + ", or a batch's list of them" * several)
    add("--report", type=Path, metavar="DIR", help="write a page to send on, and the evidence for `lcc verify`")
    add_force(parser)
    add_data_arguments(parser, several=several, settings=("Verdict", "backend"))


def job_from(args: argparse.Namespace, recording: Path) -> Job:
    job = Job(recording, selection_from(args), settings_from(args), named_axes(args.axes), frames_from(args))
    return replace(job, report=args.report is not None)


def run(args: argparse.Namespace) -> int:
    job = job_from(args, args.data[0])
    if is_batch(args):
        return check_batch(args, job)
    files = ResultFiles.from_args(args, {"json": RESULT})
    with files.claimed(named_inputs(args), [CANDIDATE, CORRECTED]) as outputs:
        with noting() as lookups, open_rig(args.data, job.settings, job.selection) as rig:
            calibrations = rig.calibrations()
            outputs.protect(path for each in rig.recordings.values() for path in inputs_of(each, job.settings))
            if files.report and rig.only is None:
                claim_report_files(outputs, files.report, rig_report_names(rig))
            table, outcome = _examined(job, rig, calibrations, lookups)
        outputs.protect(outcome.inputs)
        files.write(outputs, outcome.record, [outcome.record])
        if files.report:
            files.write_report(outputs, outcome.bundle.sealed(files.report))
    files.print_report_path()
    print(f"\n{table}")
    return EXIT_CODES.get(outcome.record["verdict"], EXIT_BAD_INPUT)


def _examined(
    job: Job, rig: RecordedRig, calibrations: Mapping[str, Calibration], lookups: Lookups
) -> tuple[str, Outcome]:
    """The table to print, and what there is to write."""
    if rig.only is not None:
        with described(rig.only), progress_line():
            result, outcome = examine(job, rig.only, calibrations[rig.only.image_topic], lookups)
        return result_table(result), outcome
    with described_rig(rig), progress_line():
        results, outcome = examine_rig(job, rig, calibrations, lookups)
    return rig_table(results, outcome.record), outcome
