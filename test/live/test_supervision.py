"""Which verdict stands, with a solver that says what it is told to."""

import json
import math
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from lcc_validator.child_process import ChildDied
from lcc_validator.errors import InputError
from lcc_validator.io.calibration_file import read_calibration, write_calibration
from lcc_validator.live import supervision
from lcc_validator.live.bag_verdict import bag_verdict
from lcc_validator.live.odometry import Motion
from lcc_validator.live.solver import Added
from lcc_validator.live.verdict_text import verdict_lines
from lcc_validator.verdict.refinement import Refinement
from support.hosts import FakeInputs, rig_and_host
from support.results import BLANK, result
from support.scenes import frame


class FakeSolver:
    """In the place of the solver's process. Every frame brings a pass."""

    def __init__(self):
        self.report = {**result().to_json(), "window": {"frames": 5, "span_s": 1.0}, "waiting_for": ""}
        self.report["estimate"] = self.report["candidate"]
        self.while_checking, self.checked = lambda: None, True
        self.news, self.motions = [], [Motion(None, "the scans")]
        self.refined = lambda calibration: Refinement(result(), "it is right", calibration)

    def call(self, method, *arguments):
        if method in ("reset", "move_to"):
            self.calibration = arguments[0]
        if method == "motion":
            self.news.append(arguments[0])
            return self.motions.pop(0) if len(self.motions) > 1 else self.motions[0]
        if method == "add":
            self.trajectory = arguments[-1]
            return Added(dict(self.report), None, 0.0, solving=False)
        if method == "request":
            self.requested = arguments[0]
        if method == "answer" and self.requested == "refine":
            return self.refined(self.calibration)
        if method in ("answer", "check"):
            self.while_checking()
            return dict(self.report) if self.checked else None
        return None

    def kill(self):
        pass

    close = kill


class Node:
    """A monitor whose thread does not run until it is entered."""

    def __init__(self, folder):
        self.rig, self.host = rig_and_host(folder)
        self.inputs, self.solver, self._sent = FakeInputs(), FakeSolver(), queue.SimpleQueue()
        self.monitor = supervision.LiveMonitor(self.rig, self.inputs, self.host, self._sent.put)

    def next_verdict(self):
        return json.loads(self._sent.get(timeout=10), parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    def verdicts(self):
        return [self.next_verdict() for _ in range(self._sent.qsize())]

    def configure(self, **changes):
        self.rig.configure(replace(self.rig.settings, **changes))

    def offer(self, stamp, **how):
        for pair in self.inputs.send(stamp, stamp, frame([[0, 0, 5]]), **how):
            self.monitor.offer(pair)


@pytest.fixture
def node(tmp_path, monkeypatch):
    """It has published a pass."""
    node = Node(tmp_path)
    monkeypatch.setattr(supervision, "start_solver", lambda: node.solver)
    node.offer(1000.0)
    assert node.monitor.check() == "pass"
    assert [report["verdict"] for report in node.verdicts()] == ["inconclusive", "pass"]
    return node


def assert_withdrawn_once(node):
    assert [node.monitor.report()["verdict"] for _ in range(2)] == ["inconclusive"] * 2
    (report,) = node.verdicts()
    assert (report["verdict"], report["window"]["frames"]) == ("inconclusive", 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda node: node.configure(sync_mode="latest"),
        lambda node: node.configure(time_offset=0.5),
        lambda node: node.offer(500.0),
        lambda node: node.offer(1500.0),
    ],
    ids=["other pairs", "far offset", "clock goes back", "clock leaps"],
)
def test_a_verdict_about_something_else_is_withdrawn_without_the_solver(node, change):
    change(node)
    assert_withdrawn_once(node)


def test_the_readings_follow_the_sliders_without_the_solver(node):
    def after(**sliders):
        node.configure(**sliders)
        node.monitor.follow_sliders()
        (report,) = node.verdicts()
        return report["verdict"], round(report["axes"]["yaw"]["error"], 6)

    assert after(nudge_yaw=1.4) == ("fail", 1.4)
    lines = [line.label for line in verdict_lines(node.monitor.report(), node.rig.view)]
    assert "Turn right: nudge_yaw to +0.00 deg" in [line.replace("-0.00", "+0.00") for line in lines]
    assert after(fine_yaw=-1.0) == ("warn", 0.4)
    assert after(nudge_yaw=1.0) == ("pass", 0)
    assert after(time_offset=0.02) == ("inconclusive", 0), "it was solved under another offset"
    assert node.monitor.check() == "pass"


def test_a_verdict_outlasts_a_lap_and_a_reload(node):
    node.offer(1003.0), node.offer(1000.0), node.rig.reload()
    node.monitor.follow_sliders()
    assert node.monitor.report()["verdict"] == "pass" and node.verdicts() == []


def test_a_verdict_outlasts_a_change_that_does_not_touch_it(node):
    node.configure(show_verdict=False)
    assert node.monitor.report()["verdict"] == "pass" and node.verdicts() == []


def test_a_verdict_older_than_the_window_is_withdrawn(node, monkeypatch):
    with node.monitor:
        assert not node.next_verdict()["requested"]
    later = time.monotonic() + node.rig.settings.window_sec + 1
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert_withdrawn_once(node)


def test_a_verdict_is_dropped_if_the_calibration_changed_while_it_was_solved(node):
    node.solver.while_checking = lambda: node.configure(sync_mode="latest")
    with pytest.raises(InputError, match="changed meanwhile"):
        node.monitor.check()
    assert node.verdicts() == []


def test_a_dead_solver_is_replaced_and_its_verdict_withdrawn(node):
    def die():
        raise ChildDied("was killed by signal 9")

    node.solver.while_checking = die
    with pytest.raises(InputError, match="is being restarted"):
        node.monitor.check()
    node.solver = FakeSolver()
    assert node.monitor.check() == "pass"
    assert [report["verdict"] for report in node.verdicts()] == ["inconclusive", "pass"]


@pytest.mark.parametrize(
    ("in_file_s", "setting_s", "fitted_s", "saved_s"),
    [
        (0.0, 0.0, 0.04, 0.04),
        (0.01, 0.02, 0.04, 0.04),
        (0.01, 0.02, 0.01, 0.01),
        (0.01, 0.01, 0.0, 0.0),
        (0.01, 0.02, None, 0.02),
        (0.0, 0.02, None, 0.0),
    ],
)
def test_refine_saves_a_fitted_offset_and_its_doubts(node, in_file_s, setting_s, fitted_s, saved_s):
    def refined(given):
        new = given if fitted_s is None else replace(given, time_offset_s=fitted_s)
        return Refinement(result(), "it is right", new, doubts=("x or the clock", "yaw or the lens"))

    write_calibration(node.host.parameter("calibration_file"), replace(BLANK.calibration, time_offset_s=in_file_s))
    node.rig.reload()
    node.configure(time_offset=setting_s)
    node.solver.refined = refined

    refined_file, _, said = node.monitor.refine().partition(": ")

    assert said.endswith("; x or the clock; yaw or the lens")
    for file in (refined_file, node.rig.save()):  # The second is saved during the preview.
        assert read_calibration(file).time_offset_s == saved_s
        assert "# Doubt: x or the clock\n# Doubt: yaw or the lens\n" in Path(file).read_text()


def test_frames_are_fed_while_a_check_is_awaited(node):
    node.solver.checked = False
    with ThreadPoolExecutor() as threads, node.monitor:
        answer = threads.submit(node.monitor.check)
        for stamp in (1000.1, 1000.2):
            assert not node.next_verdict()["requested"]
            node.offer(stamp)
        node.solver.checked = True
        assert answer.result(10) == "pass"


def test_a_frame_waits_for_poses_that_lag(node):
    node.solver.motions = [Motion(None, "the scans", late=True), Motion("poses", "/odom")]
    with node.monitor:
        node.next_verdict()
    assert (node.solver.trajectory, node.monitor.motion_origin) == ("poses", "/odom")


def test_a_frame_does_not_wait_for_good(node):
    node.solver.motions = [Motion(None, "the scans", late=True)]
    with node.monitor:
        node.next_verdict()
    assert (node.solver.trajectory, node.monitor.motion_origin) == (None, "the scans")


@pytest.mark.parametrize(("stamp", "void"), [(1000.1, False), (500.0, True)])
def test_poses_are_void_once_the_clock_goes_back(node, stamp, void):
    with node.monitor:
        node.next_verdict()
        for pair in node.inputs.send(stamp, time.monotonic() + 1, frame([[0, 0, 5]])):
            node.monitor.offer(pair)
        while node.next_verdict()["verdict"] != "pass":
            pass
    assert node.solver.news[-1].afresh == void


def test_a_frozen_sensor_ends_the_pass_until_it_recovers(node):
    for step in range(1, 10):
        node.offer(1000 + step / 10, image_version=1)
    node.offer(1001.0, image_version=2)
    frozen, recovered = node.verdicts()
    assert (frozen["verdict"], frozen["findings"][0]["code"]) == ("inconclusive", "sensor_frozen")
    assert (recovered["verdict"], recovered["findings"]) == ("pass", [])


def test_a_verdict_with_a_nan_in_it_is_valid_json(node):
    node.solver.report["evidence"] = {"lead": math.nan, "spread": [math.inf, 1.0]}
    node.monitor.check()
    assert node.next_verdict()["evidence"] == {"lead": None, "spread": [None, 1.0]}


@pytest.mark.parametrize(("verdicts", "chosen"), [("pass fail pass", 2), ("pass fail fail pass", 2), ("fail", 0)])
def test_a_bag_has_its_last_verdict_unless_a_failure_lasted(verdicts, chosen):
    reports = [{"verdict": verdict} for verdict in verdicts.split()]
    assert bag_verdict(reports) is reports[chosen]
