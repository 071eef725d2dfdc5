"""`lcc falsify`: whether these data can tell the calibration from a wrong one."""

from __future__ import annotations

import argparse
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Mapping

from lcc_validator.cli.check import add_job_arguments, job_from
from lcc_validator.cli.data import opened, progress_bar
from lcc_validator.cli.outputs import Outputs
from lcc_validator.cli.result_table import result_table
from lcc_validator.errors import blaming
from lcc_validator.exits import EXIT_CODES
from lcc_validator.fleet.job import Outcome, examine, inputs_of
from lcc_validator.report.evidence import EVIDENCE, SEAL, Bundle, json_bytes, program, sha256
from lcc_validator.report.pages import CANDIDATE, PAGE, render
from lcc_validator.report.result_file import RESULT, figure
from lcc_validator.report.writing import refuse_foreign, write_report
from lcc_validator.verdict.falsification import KNOWN_BAD, decide, declared_error, known_bad
from lcc_validator.verdict.result import FORMAT_VERSION

_DECISION = "falsification.json"
_TRIALS = ("candidate", "known_bad")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "how the known-bad is made wrong, in deg and m (default: %(default)s)"
    parser.add_argument("--known-bad", metavar="ERROR", default=KNOWN_BAD, help=text)
    add_job_arguments(parser)
    parser.epilog = "exit codes: 0 the candidate passes and the known-bad fails, 1 fail, 2 bad input, 4 inconclusive"


def run(args: argparse.Namespace) -> int:
    job, outputs = job_from(args, args.data), Outputs.from_args(args)
    with blaming("--known-bad"):
        declared = declared_error(args.known_bad, job.settings)
    with opened([job.recording], args) as (recording, calibration):
        outputs.refuse_early(inputs_of(job, recording), {"json": _DECISION})
        for folder in [outputs.report / name for name in _TRIALS] if outputs.report else ():
            refuse_foreign(folder, (PAGE, RESULT, CANDIDATE, EVIDENCE, SEAL))
        good, good_outcome = examine(job, recording, calibration, progress_bar)
        good = replace(good, estimate=None)  # It holds every frame's maps.
        sizes = ", ".join(f"{name} {figure(size, good.axes[name].unit, '+')}" for name, size in declared.items())
        print(f"\nThe candidate, which must pass:\n{result_table(good)}\n")

        recording.skipped.clear()
        caption = f"The known-bad: the calibration made wrong on purpose, by {sizes}."
        wrong = known_bad(calibration, declared, rectified=recording.rectified)
        bad, bad_outcome = examine(replace(job, caption=caption), recording, wrong, progress_bar)
    print(f"\nThe known-bad ({sizes}), which must fail:\n{result_table(bad)}\n")

    decision, trials = decide(good, bad, declared), dict(zip(_TRIALS, (good_outcome, bad_outcome)))
    content = {"format_version": FORMAT_VERSION, **asdict(decision), "declared": declared}
    content.update({name: outcome.record for name, outcome in trials.items()})
    report = _report(outputs.report, content, trials) if outputs.report else {}
    outputs.write(content, [], report, bad_outcome.inputs)
    print(f"FALSIFICATION {decision.verdict.upper()}: {decision.reason}")
    return EXIT_CODES[decision.verdict]


def _report(folder: Path, content: dict[str, Any], trials: Mapping[str, Outcome]) -> dict[str, bytes]:
    """Write each trial's own report, and give the files that bind them."""
    parts = {}
    for name, outcome in trials.items():
        files = outcome.bundle.sealed(folder / name)
        write_report(folder / name, files, outcome.inputs)
        parts[name] = sha256(files[EVIDENCE])
    facts = {"program": program(), "declared": content["declared"]}
    page = render("falsification.html", name=Path(content["candidate"]["recording"]).name, facts=facts, **content)
    return Bundle({PAGE: page, _DECISION: json_bytes(content)}, facts, parts=parts).sealed(folder)
