"""Host memory for a process that handles the same large buffers again and again."""

from __future__ import annotations

import ctypes
import gc
import threading
import time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_TRIM_PERIOD_S = 5.0


def reuse_freed_memory() -> None:
    """Stop glibc from returning each frame's buffers to the kernel: faulting them in again costs more than the work.

    It changes the whole process, so only a program's entry point calls it. Other C libraries are left as they are.
    """
    _set_option(_M_TRIM_THRESHOLD, 512 << 20)
    _set_option(_M_MMAP_THRESHOLD, 32 << 20)


def share_one_heap() -> None:
    """Call it before any thread starts: each would get a heap of its own, and hand it on to later threads.

    glibc's trimming leaves the free end of such a heap alone, so each would stay as large as its largest burst.
    """
    _set_option(_M_ARENA_MAX, 1)


def return_idle_memory() -> None:
    """From now on, give free pages back now and then. Otherwise each burst raises a process's footprint for good."""

    def trim_forever() -> None:
        while trim := getattr(ctypes.pythonapi, "malloc_trim", None):
            time.sleep(_TRIM_PERIOD_S)
            # Python collects by counts of objects, so a few dead ones that hold whole frames would stay for minutes.
            gc.collect()
            trim(ctypes.c_size_t(0))

    gc.freeze()  # Leaving out what was imported makes each collection brief.
    share_one_heap()
    threading.Thread(target=trim_forever, name="trim", daemon=True).start()


def _set_option(option: int, value: int) -> None:
    if mallopt := getattr(ctypes.pythonapi, "mallopt", None):
        mallopt(option, value)
