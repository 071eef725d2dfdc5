"""Doing the same work for every camera of a recording, on as many cores as there are."""

from __future__ import annotations

import os
import pickle
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Callable, TypeVar

import cv2

from lcc_validator.child_process import ChildDied, ChildProcess
from lcc_validator.compute.memory import reuse_freed_memory
from lcc_validator.errors import InputError
from lcc_validator.io.recorded_rig import RecordedRig
from lcc_validator.io.recording import Recording
from lcc_validator.io.recordings.bag import Bag
from lcc_validator.limits import limit_opencv

T = TypeVar("T")
Work = Callable[[str, Recording], T]
"""Takes a pair's name and its recording. It is sent to another process, and its result comes back."""

_MOST_PROCESSES = 6  # Each holds some 300 MB of one camera's features.
_NOTED = ("notes", "skipped", "files", "rectified")  # What a recording learns while it is read.


class PairWorker:
    """What a camera's process can be asked to do."""

    def __init__(self) -> None:
        limit_opencv()
        reuse_freed_memory()

    def do(self, work: Work[T], name: str, pickled: bytes) -> tuple[T, dict[str, Any]]:
        with pickle.loads(pickled)[name] as recording:
            return work(name, recording), {key: getattr(recording, key) for key in _NOTED}


def for_each_pair(rig: RecordedRig, work: Work[T], max_frames: int, *, alone: bool = False) -> dict[str, T]:
    """The work's result for each pair that does not turn out a fault, in the rig's order.

    A search holds Python's lock, so threads would gain nothing. This process takes its share, and others
    help unless it is to work `alone`, as in a batch that has the cores busy already.
    """
    names, results = list(rig.recordings), {}
    waiting = deque(rig.recordings.items())

    def work_off(do: Callable[[str, Recording], T]) -> None:
        while True:
            try:
                name, recording = waiting.popleft()
            except IndexError:
                return
            with rig.surviving(name):
                results[name] = do(name, recording)

    # One more than there are cores, so that three cameras keep two cores busy to the end.
    cores = 1 if alone else cv2.getNumThreads()
    helpers = min(len(names), cores + 1, _MOST_PROCESSES) - 1 if cores > 1 else 0
    with ThreadPoolExecutor(max(helpers, 1)) as threads, ExitStack() as ending:
        processes = [_started(ending) for _ in range(helpers)]
        ending.callback(waiting.clear)
        for recording in rig.recordings.values() if len(names) > 1 else ():
            if isinstance(recording, Bag):
                with suppress(InputError):  # The work will meet it again.
                    recording.work_ahead_on_clouds(max_frames)
        pickled = pickle.dumps(rig.recordings) if processes else b""  # Now, while nothing changes them.
        helping = [threads.submit(work_off, _in(process, work, pickled)) for process in processes]
        work_off(work)
        for each in helping:
            each.result()
    return {name: results[name] for name in names if name in results}


def _started(ending: ExitStack) -> ChildProcess:
    log = ending.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    process = ChildProcess(PairWorker, {"OPENBLAS_NUM_THREADS": "1", **os.environ}, log=log)
    ending.callback(process.close)
    return process


def _in(process: ChildProcess, work: Work[T], pickled: bytes) -> Callable[[str, Recording], T]:
    def do(name: str, recording: Recording) -> T:
        try:
            result, noted = process.call("do", work, name, pickled)
        except ChildDied as error:
            raise InputError(f"{recording.path}: the process for {name} {error}") from error
        vars(recording).update(noted)
        return result

    return do
