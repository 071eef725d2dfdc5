"""Running a job in a process of its own, so that a crash, a hang or a lack of memory costs that job alone."""

from __future__ import annotations

import math
import os
import tempfile

from lcc_validator.child_process import ChildProcess, ChildTimedOut
from lcc_validator.errors import InputError
from lcc_validator.io.lookups import noting
from lcc_validator.io.recorded_rig import open_rig
from lcc_validator.job import Job, Outcome, examine
from lcc_validator.report.evidence import source_sha256
from lcc_validator.rig_job import examine_rig

# The batch is what runs in parallel; a pool of BLAS threads in each process would only fight the others.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_running: set[ChildProcess] = set()


class Worker:
    """What a job's process can be asked to do."""

    def check(self, job: Job, expected_source: str) -> Outcome:
        if source_sha256() != expected_source:
            advice = "install the same on all"
            raise InputError(f"{job.recording}: its worker has another version of lcc_validator; {advice}")
        with noting() as lookups, open_rig([job.recording], job.settings, job.selection) as rig:
            if rig.only is not None:
                return examine(job, rig.only, rig.only.calibration(), lookups)[1]
            return examine_rig(job, rig, rig.calibrations(), lookups, alone=True)[1]


def run_isolated(job: Job, expected_source: str, timeout_s: float = math.inf) -> Outcome:
    """Run the job in a new process, which must be of the program with this digest.

    `ChildDied`, unlike `InputError`, need not be the recording's fault.
    """
    with tempfile.TemporaryFile() as log:
        # In a session of its own, Ctrl-C reaches the batch alone, which then ends its workers.
        process = ChildProcess(Worker, {**_ONE_THREAD, **os.environ}, timeout_s=timeout_s, own_session=True, log=log)
        _running.add(process)
        try:
            return process.call("check", job, expected_source)
        except ChildTimedOut as error:
            raise InputError(f"{job.recording}: no result after {timeout_s:g} s (--timeout)") from error
        finally:
            _running.discard(process)
            process.close()


def kill_running() -> None:
    """End the jobs that this process has started."""
    for process in _running.copy():
        process.kill()
