"""The solver's own process, so that solving never holds the overlay's interpreter lock."""

from __future__ import annotations

import os

import cv2

from lcc_validator.child_process import ChildProcess
from lcc_validator.compute.memory import return_idle_memory, reuse_freed_memory
from lcc_validator.live.background import ANSWER_S, ForkedJob
from lcc_validator.live.budget import CpuBudget
from lcc_validator.live.monitor import Machine
from lcc_validator.live.solver import Solver

# Of at most 19: the overlay, and whatever else the robot runs, come first.
_NICENESS = 15
# The solver is given a share of one core.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def start_solver() -> ChildProcess:
    """A `Solver` in a process at low priority, which ends when this one does."""
    return ChildProcess(_idle_solver, {**os.environ, **_ONE_THREAD}, timeout_s=ANSWER_S, niceness=_NICENESS)


def _idle_solver() -> Solver:
    """Runs in the new process."""
    cv2.setNumThreads(0)
    # Being nice is not enough: the kernel would still crowd the overlay's two threads onto the other core.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    reuse_freed_memory()
    return_idle_memory()
    return Solver(Machine(ForkedJob, CpuBudget()))
