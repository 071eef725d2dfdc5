"""`lcc falsify`: whether these data can tell the calibration from a wrong one."""

from __future__ import annotations

import argparse
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Mapping

from lcc_validator.cli.check import add_job_arguments, job_from
from lcc_validator.cli.data import named_inputs, opened
from lcc_validator.cli.progress_line import progress_line
from lcc_validator.cli.result_files import ResultFiles
from lcc_validator.cli.result_table import result_table
from lcc_validator.errors import blaming
from lcc_validator.exits import EXIT_CODES
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.lookups import noting
from lcc_validator.io.output_kinds import json_kind
from lcc_validator.io.outputs import Outputs
from lcc_validator.job import Job, Outcome, examine, inputs_of
from lcc_validator.report.evidence import EVIDENCE, Bundle, making, sha256
from lcc_validator.report.folder import claim_report, write_report
from lcc_validator.report.pages import CHECK_REPORT, PAGE, render
from lcc_validator.report.result_file import figure
from lcc_validator.verdict.falsification import KNOWN_BAD, Decision, decide, declared_error, known_bad
from lcc_validator.verdict.result import FORMAT_VERSION

_DECISION = "falsification.json"
_DECISION_JSON = json_kind("the decision of lcc falsify", ("format_version", "declared", "candidate", "known_bad"))
_TRIALS = ("candidate", "known_bad")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "how the known-bad is made wrong, in deg and m (default: %(default)s)"
    parser.add_argument("--known-bad", metavar="ERROR", default=KNOWN_BAD, help=text)
    add_job_arguments(parser)
    parser.epilog = "exit codes: 0 the candidate passes and the known-bad fails, 1 fail, 2 bad input, 4 inconclusive"


def run(args: argparse.Namespace) -> int:
    job = replace(job_from(args, args.data), back=(f"../{PAGE}", "The falsification"))
    files = ResultFiles.from_args(args, {"json": _DECISION})
    with blaming("--known-bad"):
        declared = declared_error(args.known_bad, job.settings)
    with files.claimed(named_inputs(args), json=_DECISION_JSON) as outputs:
        for folder in [files.report / name for name in _TRIALS] if files.report else ():
            claim_report(outputs, folder, CHECK_REPORT)
        decision, trials = _tried(job, declared, args, outputs)
        content = {"format_version": FORMAT_VERSION, **asdict(decision), "declared": declared}
        content.update({name: outcome.record for name, outcome in trials.items()})
        files.write(outputs, content, [])
        if files.report:
            files.write_report(outputs, _report(outputs, files.report, content, trials))
    files.print_report_path()
    print(f"FALSIFICATION {decision.verdict.upper()}: {decision.reason}")
    return EXIT_CODES[decision.verdict]


def _tried(
    job: Job, declared: Mapping[str, float], args: argparse.Namespace, outputs: Outputs
) -> tuple[Decision, dict[str, Outcome]]:
    """Check the candidate and the known-bad, and print each one's table."""
    with noting() as lookups, opened([job.recording], args) as (recording, calibration):
        outputs.protect(inputs_of(recording, job.settings))
        with progress_line():
            good, good_outcome = examine(job, recording, calibration, lookups)
        good = replace(good, estimate=None)  # It holds every frame's maps.
        sizes = ", ".join(f"{name} {figure(size, good.axes[name].unit, '+')}" for name, size in declared.items())
        print(f"\nThe candidate, which must pass:\n{result_table(good)}\n")

        caption = f"The known-bad: the calibration made wrong on purpose, by {sizes}."
        wrong = known_bad(calibration, declared, rectified=recording.rectified)
        with progress_line():
            bad, bad_outcome = examine(replace(job, caption=caption), recording, wrong, lookups)
    print(f"\nThe known-bad ({sizes}), which must fail:\n{result_table(bad)}\n")
    outputs.protect(bad_outcome.inputs)
    return decide(good, bad, declared), dict(zip(_TRIALS, (good_outcome, bad_outcome)))


def _report(outputs: Outputs, folder: Path, content: dict[str, Any], trials: Mapping[str, Outcome]) -> dict[str, bytes]:
    """Write each trial's own report, and give the files that bind them."""
    parts = {}
    for name, outcome in trials.items():
        files = outcome.bundle.sealed(folder / name)
        write_report(outputs, folder / name, files)
        parts[name] = sha256(files[EVIDENCE])
    facts = {
        **making(),
        "declared": content["declared"],
        "calibration": trials["candidate"].bundle.facts["calibration"],
    }
    statuses = {content["known_bad"]["axes"][name]["status"] for name in content["declared"]}
    works = "fail" if "pass" in statuses else "pass" if "fail" in statuses else "inconclusive"
    page = render(
        "falsification.html", works=works, name=Path(content["candidate"]["recording"]).name, facts=facts, **content
    )
    return Bundle({PAGE: page, _DECISION: json_bytes(content)}, facts, parts=parts).sealed(folder)
