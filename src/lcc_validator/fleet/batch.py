"""Many jobs on an executor."""

from __future__ import annotations

import math
import queue
from collections import Counter
from concurrent.futures import Executor, Future
from typing import Generator, Iterable

from lcc_validator.child_process import ChildDied
from lcc_validator.errors import InputError
from lcc_validator.fleet.store import Store
from lcc_validator.fleet.worker import run_isolated
from lcc_validator.job import Job, Outcome
from lcc_validator.report.evidence import source_sha256
from lcc_validator.report.result_file import Record, error_record

# A process that dies once may have been killed for a neighbour's memory; one that dies twice is the recording's doing.
_ATTEMPTS = 2


def run_batch(
    jobs: Iterable[Job], executor: Executor, store: Store, timeout_s: float = math.inf
) -> Generator[tuple[Job, Record], None, None]:
    """Each job with its result or error, as it ends. A result is stored before it is given."""
    running: dict[Future[Outcome], Job] = {}
    ended: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    attempts: Counter[Job] = Counter()

    def submit(job: Job) -> None:
        attempts[job] += 1
        future = executor.submit(run_isolated, job, source_sha256(), timeout_s)
        running[future] = job
        future.add_done_callback(ended.put)

    try:
        for job in jobs:
            submit(job)
        while running:
            future = ended.get()
            job = running.pop(future)
            if future.cancelled():
                raise InputError("the scheduler was lost; finished results are kept, so run the same command again")
            if isinstance(future.exception(), ChildDied) and attempts[job] < _ATTEMPTS:
                submit(job)
            else:
                yield job, _settled(job, future, store)
    finally:
        for future in running:
            future.cancel()


def _settled(job: Job, future: Future[Outcome], store: Store) -> Record:
    error = future.exception()
    if error is None:
        store.save(job, future.result())
        return future.result().record
    store.forget(job)
    return job.labelled(error_record(" ".join(_explained(job, error).split("\n"))))


def _explained(job: Job, error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ChildDied):
        return f"{job.recording}: tried {_ATTEMPTS} times, and its process {error}"
    return f"{job.recording}: its worker failed: {type(error).__name__}: {error}"
