"""Where a batch runs: on this machine or on a Dask cluster, behind `concurrent.futures.Executor`."""

from __future__ import annotations

import os
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Iterator

from lcc_validator.errors import InputError
from lcc_validator.fleet.worker import kill_running

# A check holds up to a gigabyte, and many more than this would wait for the disk.
_MAX_DEFAULT_JOBS = 8
_CONNECT_S, _FIRST_WORKER_S = 10, 60


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_DEFAULT_JOBS)


@contextmanager
def local_executor(jobs: int) -> Iterator[Executor]:
    """Threads, each of which only waits for a job's process."""
    threads = ThreadPoolExecutor(jobs, "lcc-batch")
    try:
        yield threads
    finally:
        closing = threading.Thread(target=threads.shutdown)
        closing.start()
        while closing.is_alive():
            kill_running()
            closing.join(0.05)


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """A cluster that is already running. Each of its workers' threads takes one job at a time."""
    import asyncio  # Too slow an import for every check.

    try:
        import distributed
    except ImportError as error:
        raise InputError('--scheduler needs Dask: pip install ".[dask]" in the lcc_validator folder') from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except (TimeoutError, asyncio.TimeoutError) as error:
            raise InputError(f"{address}: the scheduler has had no worker for {_FIRST_WORKER_S} s") from error
        # Not pure, or a second attempt would be answered with the first one's failure.
        yield client.get_executor(pure=False)
