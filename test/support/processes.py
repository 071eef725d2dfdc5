"""Starting and watching the processes that a test or a benchmark looks at."""

from __future__ import annotations

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def children(pid: int) -> list[int]:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in _read(task / "children").split()]


def session(leader: int) -> list[int]:
    """The living processes of a session, orphans included. roslaunch gives each node one."""
    pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if _status(pid).get("NSsid", "").split()[:1] == [str(leader)] and alive(pid)]


def alive(pid: int) -> bool:
    """False also for one that has ended and is not yet reaped."""
    return _status(pid).get("State", "Z")[0] not in "ZX"


def holdings(pid: int) -> dict[str, float]:
    """What a process could leak."""
    status, files = _status(pid), list(Path(f"/proc/{pid}/fd").iterdir())
    return {"MB": int(status["VmRSS"].split()[0]) / 1024, "threads": int(status["Threads"]), "files": len(files)}


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _status(pid: int) -> dict[str, str]:
    return dict(line.partition(":\t")[::2] for line in _read(Path(f"/proc/{pid}/status")).splitlines())


def _read(path: Path) -> str:
    """Nothing, if the thread or process has just ended."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""
