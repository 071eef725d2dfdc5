"""The process that `isolation` starts: a pickled job on its input, a pickled outcome or message on its output."""

from __future__ import annotations

import os
import pickle
import sys
import threading

from lcc_validator.errors import InputError
from lcc_validator.io.lookups import noting
from lcc_validator.io.recording import open_recording
from lcc_validator.job import Job, Outcome, examine
from lcc_validator.report.evidence import source_sha256


def serve() -> None:
    job, expected_source = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_follow_parent, daemon=True).start()
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # What a library prints must not land in the answer.
        try:
            outcome: Outcome | str = _run(job, expected_source)
        except InputError as error:
            outcome = str(error)
        pickle.dump(outcome, answer)


def _run(job: Job, expected_source: str) -> Outcome:
    if source_sha256() != expected_source:
        raise InputError(f"{job.recording}: its worker has another version of lcc_validator; install the same on all")
    with noting() as lookups, open_recording(job.recording, job.settings, job.selection) as recording:
        return examine(job, recording, recording.calibration(), lookups)[1]


def _follow_parent() -> None:
    os.read(0, 1)
    os._exit(1)
