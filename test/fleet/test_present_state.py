"""A fleet over several nights."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from lcc_validator.cli import batch
from lcc_validator.cli.main import main
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.json_text import json_bytes
from lcc_validator.job import Outcome
from lcc_validator.report.drift import drifts
from lcc_validator.report.evidence import Bundle, making
from lcc_validator.report.index import index_page
from lcc_validator.report.states import camera_states
from support.results import record

YAWS = {"mended": (1, 1, 0), "drifting": (0.02, 0.11, 0.2), "knocked": (0, 0, 1), "sound": (0.03, -0.02, 0.01)}


def night(day, robot="r", **reading):
    return record(f"/logs/{robot}_{day}.bag", robot, day and f"2024-03-{day:02d}T22:00:00Z", **reading)


@pytest.fixture
def nightly(tmp_path, monkeypatch, capsys):
    """Runs `lcc check` on a manifest of some nights, whose results are made up. Gives its exit code and its table."""
    monkeypatch.chdir(tmp_path)

    def results(args, jobs, store):
        done = {}
        for job in jobs:
            day = int(job.recording.stem[-1])
            done[job] = job.labelled(record(yaw=YAWS[job.robot][day - 1]), night(day)["recorded_at"])
            files = {"result.json": json_bytes(done[job]), "index.html": b""}
            store.save(job, Outcome(done[job], Bundle(files, making()), {}))
        return done

    def run(days, *flags, robots=YAWS):
        rows = [f"{robot},{robot}_{day}.bag" for robot in robots for day in days]
        Path("fleet.csv").write_text("\n".join(["robot,recording", *rows]))
        return main(["check", "fleet.csv", "--report", "out", *flags]), capsys.readouterr().out

    monkeypatch.setattr(batch, "_run", results)
    return run


def cases():
    suite = ElementTree.parse("out/junit.xml").getroot()[0]
    return {(case.get("classname"), case.get("name")): case for case in suite}


@pytest.mark.parametrize("nights", [[[1], [2], [3]], [[1], [1, 2], [1, 2, 3]], [[1, 2, 3]]])
def test_one_mended_one_drifting_and_one_knocked(nightly, nights):
    names = set()
    for days in nights:
        code, table = nightly(days, "--latest")
        names.add(tuple(cases()))
    assert code == 1 and len(names) == 1
    assert [" ".join(line.split()) for line in table.splitlines()[1:5]] == [
        "knocked /camera fail 2024-03-03 yaw +1.00 deg; newly failing (was pass)",
        "drifting /camera pass 2024-03-03 yaw drifts by +0.18 deg in 2 days, and would reach its tolerance in 1 day",
        "sound /camera pass 2024-03-03",
        "mended /camera pass 2024-03-03 mended (was fail)",
    ]
    assert [robot for (robot, _), case in cases().items() if case.find("failure") is not None] == ["knocked"]
    assert "yaw drifts" in cases()["drifting", "/camera"].find("system-out").text
    page = Path("out/index.html").read_text()
    assert page.index(">knocked<") < page.index(">drifting<") < page.index("mended (was fail)")
    links = [part.partition('"')[0] for part in page.split('href="')[1:] if not part.startswith("#")]
    assert len(links) == 12 and all(Path("out", link).exists() for link in links)
    assert main(["verify", "out"]) == 0


def test_only_latest_lets_a_mended_robot_pass_and_one_that_is_off_for_a_night_keeps_its_history(nightly):
    assert nightly([1, 2], robots=["mended", "knocked"])[0] == 1
    assert nightly([2, 3], robots=["mended"])[0] == 1
    code, table = nightly([2, 3], "--latest", robots=["mended"])
    assert code == 0 and "was fail" not in table, "nothing has changed since the last run"
    assert "newly failing" in nightly([3], robots=["knocked"])[1]


def test_the_results_of_a_report_without_a_history_start_one(nightly):
    nightly([1, 2])
    Path("out/history.json").unlink()
    assert "yaw drifts" in nightly([3])[1]


def test_a_damaged_or_foreign_history_is_left_alone(nightly):
    nightly([1])
    for text in (Path("out/history.json").read_text()[:-20], json.dumps({"mine": 1})):
        Path("out/history.json").write_text(text)
        assert nightly([2])[0] == 2 and Path("out/history.json").read_text() == text


def test_each_camera_has_a_state_of_its_own():
    states = camera_states([night(1, camera="/left", yaw=1), night(1, camera="/right")])
    assert [(state.camera, state.now["verdict"]) for state in states] == [("/left", "fail"), ("/right", "pass")]


@pytest.mark.parametrize(
    ("records", "verdict"),
    [
        ([night(1, yaw=1), night(None)], "fail"),
        ([night(1), night(None, yaw=1)], "pass"),
        ([night(None, yaw=1), {**night(None), "recording": "/b"}], "fail"),
        ([night(1, yaw=1), night(2, unjudged=["yaw"])], "fail"),
        ([night(1, yaw=1), night(2, error="cut")], "fail"),
        ([night(1, yaw=1), night(2, unjudged=["x"])], "inconclusive"),
        ([night(1), night(2, error="cut")], "error"),
        ([night(2), night(1, yaw=1)], "pass"),
    ],
)
def test_which_result_stands(records, verdict):
    (state,) = camera_states(records)
    assert state.now["verdict"] == verdict


@pytest.mark.parametrize("yaws", [(0, 0, 0.2), (0.2, 0.1, 0), (0.2, 0.2, 0.2), (0, 0.04, 0.08), (0, 0.2)])
def test_a_knock_a_repair_and_a_steady_offset_are_no_drift(yaws):
    assert not drifts([night(day, yaw=yaw) for day, yaw in enumerate(yaws, 1)])


def test_noise_is_rarely_taken_for_a_drift():
    rng, std, flagged = np.random.default_rng(0), np.repeat([0.05, 0.01], 3), 0
    nights = [night(day) for day in range(1, 8)]
    for _ in range(400):
        for each in nights:
            for name, error, size in zip(AXES, rng.normal(0, std), std):
                each["axes"][name].update(error=error, std=size)
        flagged += bool(drifts(nights))
    assert flagged / 400 < 0.025


def test_a_value_beyond_the_chart_is_an_arrow_with_its_figure():
    records = [night(1), night(2, yaw=70)]
    page = index_page(records, camera_states(records), {**making(), "manifests": []}).decode()
    assert page.count('class="beyond"') == 1 and "+70.00" in page.partition('class="beyond"')[2].partition("</g>")[0]
