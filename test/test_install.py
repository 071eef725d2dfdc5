"""The command as pip installs it, run outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.needs import lacking

ROOT = Path(__file__).resolve().parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.newest]


@pytest.mark.parametrize(("stack", "source"), [("noetic", "git"), ("newest", "wheel")])
def test_an_installed_lcc_draws_overlays(tmp_path, stack, source):
    stacks = Path(os.environ.get("LCC_STACKS", "-"))
    if not stacks.is_dir():
        lacking("scripts/test installs the stacks")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        subprocess.run(list(map(str, command)), cwd=tmp_path, env=environment, check=True)

    uv, package = stacks / "uv" / "bin" / "uv", f"git+file://{ROOT}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", package)
        (package,) = tmp_path.glob("*.whl")
    run(uv, "venv", "--quiet", "--python", stacks / stack / "bin" / "python", "venv")
    run(uv, "pip", "install", "--quiet", "--python", "venv/bin/python", package)
    run("venv/bin/lcc", "simulate", "drive.bag", "--frames", 2, "--size", "320x240")
    run("venv/bin/lcc", "overlay", "drive.bag", "--output", "pictures", "--json", "cues.json")

    assert len(list((tmp_path / "pictures").iterdir())) == 2
    assert all(cues["valid_projections"] > 1000 for cues in json.loads((tmp_path / "cues.json").read_text()))
    (package_folder,) = tmp_path.glob("venv/lib/*/site-packages/lcc_validator")
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "src" / "lcc_validator", text=True).split()
    assert [name for name in tracked if not (package_folder / name).exists()] == []
