"""Batches as users run them: real commands, and a real Dask cluster on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start(*arguments, **options):
    """A Python process that finds the package."""
    environment = {**os.environ, "PYTHONPATH": str(SOURCE)}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, text=True, **options)


def start_check(*arguments):
    return start("-m", "lcc_validator", "check", *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def await_progress(check, count):
    """Read on until this many recordings are reported done."""
    assert any(line.startswith(f"[{count}/") for line in check.stderr), "the batch ended early"


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


@contextmanager
def cluster(folder):
    """A scheduler's address, and its two workers' processes."""
    file = folder / "scheduler.json"
    with ExitStack() as running:

        def launch(*arguments):
            process = start("-m", *arguments, *LOOPBACK, cwd=folder, stderr=subprocess.DEVNULL)
            running.callback(process.wait)
            running.callback(process.kill)
            return process

        launch("distributed.cli.dask_scheduler", "--port", 0, "--scheduler-file", file)
        options = ["--scheduler-file", file, "--nthreads", 1, "--no-nanny", "--local-directory", folder]
        workers = [launch("distributed.cli.dask_worker", *options) for _ in range(2)]
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        yield json.loads(file.read_text())["address"], workers
