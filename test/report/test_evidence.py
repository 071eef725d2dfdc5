import json
import shutil
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from lcc_validator import __version__
from lcc_validator.cli.main import main
from lcc_validator.errors import InputError
from lcc_validator.io.json_text import json_bytes
from lcc_validator.report.result_file import gist, read_result
from lcc_validator.report.verification import verify
from lcc_validator.verdict.result import Finding
from support.results import BLANK, record, validate, write_blank

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture
def report(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    assert main(["check", str(write_blank(Path("set"))), "--report", "out", "--time-offset", "0.01"]) == 4
    return Path("out")


def test_the_evidence_says_what_was_run_on_what(report):
    evidence = json.loads((report / "evidence.json").read_text())
    assert evidence["program"]["version"] == __version__ and evidence["job"]["settings"]["time_offset"] == 0.01
    assert {Path(entry["path"]) for entry in evidence["inputs"]} == set(Path("set").absolute().rglob("*.*"))
    assert {*evidence["outputs"], "evidence.json", "evidence.sha256"} == {path.name for path in report.iterdir()}
    subprocess.run(["sha256sum", "--check", "--quiet", "evidence.sha256"], cwd=report, check=True)
    validate(read_result(report / "result.json"))


def test_a_changed_byte_or_a_lost_file_is_named(report, capsys):
    random = np.random.default_rng(0)
    for path in [path for path in Path().rglob("*") if path.is_file()]:
        content = path.read_bytes()
        for place in (0, random.integers(len(content)), len(content) - 1):
            path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
            assert main(["verify", "out"]) == 1 and path.name in capsys.readouterr().out
        path.unlink()
        assert main(["verify", "out"]) == 1 and path.name in capsys.readouterr().out
        path.write_bytes(content)
    assert main(["verify", "out"]) == main(["verify", "out/index.html"]) == 0
    assert main(["verify", "set"]) == main(["verify", "nowhere"]) == 2


def test_a_report_may_move_with_its_data_or_without(report, tmp_path):
    shutil.copytree(report, tmp_path / "alone")
    shutil.copytree(".", tmp_path / "copy")
    (tmp_path / "copy/set/times.txt").write_text("0 0")
    assert not verify(tmp_path / "alone").faults
    assert verify(tmp_path / "copy/out").faults == [("changed input", tmp_path / "copy/set/times.txt")]
    shutil.rmtree("set")
    assert main(["verify", "out"]) == 1 and main(["verify", "out", "--no-inputs"]) == 0


def test_only_an_earlier_report_is_replaced(report, capsys):
    assert main(["check", "set", "--report", "out", "--json", "out/result.json"]) == 4
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for flags in (
        ["--report", "site"],
        ["--report", "set/times.txt"],
        ["--json", "set/calibration.yaml"],
        ["--report", "out", "--csv", "out/index.html"],
        ["--report", "out", "--calibration", "out/candidate.yaml"],
    ):
        assert main(["check", "set", *flags]) == 2
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_format_version_1_still_opens():
    """The sample is never to be written again: it stands for the reports that users have kept."""
    found = verify(VERSION_1, inputs=False)
    assert found.files == 3 and not found.faults
    result = read_result(VERSION_1 / "result.json")
    validate(result)
    assert result["verdict"] == "fail" and gist(result).startswith("yaw +")


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "a.json").write_bytes(json_bytes({**record(), "format_version": 99}))
    with pytest.raises(InputError, match="format version is 99"):
        read_result(tmp_path / "a.json")


def test_the_schema_takes_further_keys_but_no_broken_result():
    good = record(unjudged=["x"])
    details = {"separable": True, "time_offset": None, "shift_px_by_region": [[1.0, None]]}
    found = record(findings=[Finding("lens_mismatch", "why", "warn", BLANK.calibration, details)])
    validate([{**good, "new": 1}, found, record(error="cut")])
    for change in ({"status": "fine"}, {"unit": "m"}, {"error": None}):
        with pytest.raises(jsonschema.ValidationError):
            validate({**good, "axes": {**good["axes"], "yaw": {**good["axes"]["yaw"], **change}}})
    for key in ("format_version", "verdict", "axes", "findings"):
        with pytest.raises(jsonschema.ValidationError):
            validate({name: value for name, value in good.items() if name != key})


def test_json_holds_no_nan():
    assert json.loads(json_bytes([np.nan, np.inf, 1.5])) == [None, None, 1.5]
