import os
import subprocess
import sys
from pathlib import Path

import pytest

from lcc_validator.cli import diff
from lcc_validator.cli.main import VERBS, main

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = str(ROOT / "config" / "example_calibration.yaml")
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT / "src")}


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_explains_itself(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([verb, "--help"])
    assert f"usage: lcc {verb}" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lcc_validator", "--help"]
    assert "numpy" not in subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=True).stderr


def test_a_crash_does_not_read_as_a_verdict(monkeypatch):
    monkeypatch.setattr(diff, "run", lambda args: 1 / 0)
    assert main(["diff", EXAMPLE, EXAMPLE]) == 70


def test_a_closed_pipe_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "lcc_validator", "diff", EXAMPLE, EXAMPLE]
    done = subprocess.run(command, env=ENVIRONMENT, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
