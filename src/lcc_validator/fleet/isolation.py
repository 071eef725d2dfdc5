"""Running a job in a process of its own, so that a crash, a hang or a lack of memory costs that job alone."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO

from lcc_validator.errors import InputError
from lcc_validator.job import Job, Outcome

# The batch is what runs in parallel; a pool of BLAS threads in each process would only fight the others.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_START = "import sys; sys.path[:] = sys.argv[1:]; from lcc_validator.fleet.worker import serve; serve()"
_running: set[subprocess.Popen[bytes]] = set()


class WorkerDied(Exception):
    """The process ended without an answer, which need not be the recording's fault."""


def run_isolated(job: Job, source_sha256: str, timeout_s: float | None = None) -> Outcome:
    """Run the job in a new process, which must be of the program with this digest."""
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as log:
        # In a session of its own, Ctrl-C reaches the batch alone, which then ends its workers.
        process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=answer,
            stderr=log,
            env={**_ONE_THREAD, **os.environ},
            start_new_session=True,
        )
        if not _finishes(process, pickle.dumps((job, source_sha256)), timeout_s):
            raise InputError(f"{job.recording}: no result after {timeout_s:g} s (--timeout)")
        if process.returncode:
            raise WorkerDied(_cause(process.returncode, log))
        answer.seek(0)
        outcome = pickle.load(answer)
    if isinstance(outcome, str):
        raise InputError(outcome)
    return outcome


def kill_running() -> None:
    """End the jobs that this process has started."""
    for process in _running.copy():
        process.kill()


def _finishes(process: subprocess.Popen[bytes], request: bytes, timeout_s: float | None) -> bool:
    """The worker's input stays open meanwhile: its closing is how a worker learns that its parent was killed."""
    assert process.stdin is not None
    _running.add(process)
    try:
        with suppress(BrokenPipeError):
            process.stdin.write(request)
            process.stdin.flush()
        process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        process.kill()
        # One that hangs on a lost network drive may be slow even to die.
        threading.Thread(target=process.wait, daemon=True).start()
        return False
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
        _running.discard(process)
    return True


def _cause(code: int, log: IO[bytes]) -> str:
    if code < 0:
        return f"was killed by signal {-code}" + " (out of memory?)" * (code == -9)
    log.seek(max(log.seek(0, os.SEEK_END) - 1000, 0))
    last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return f"crashed ({last_line or f'exit code {code}'})"
