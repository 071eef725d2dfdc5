import itertools
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.alignment.feature_set import Extractor
from lcc_validator.alignment.features import Extraction
from lcc_validator.geometry.pose import AXES, inverted
from lcc_validator.live import window as windows
from lcc_validator.live.background import Job
from lcc_validator.live.monitor import Machine, Monitor
from lcc_validator.live.window import Window
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import Rig
from support.bumps import bumped
from support.verdicts import zoomed

RIG = Rig(seed=3, size=(640, 360))


@pytest.fixture(scope="module")
def frames():
    return [replace(frame, twist=RIG.trajectory(7).twist_at(frame.stamp)) for frame in RIG.frames(12, period_s=0.5)]


@pytest.mark.slow
@pytest.mark.parametrize(("change", "verdict"), [("bump", "fail"), ("far", "inconclusive"), ("dark", "inconclusive")])
def test_a_full_window_does_not_outvote_the_newest_frames(frames, change, verdict):
    changed = {
        "bump": lambda frame: bumped(frame, RIG.calibration, [0, 0, 0, 0.2, 0, 0]),
        "far": lambda frame: bumped(frame, RIG.calibration, [0, 25, 0, 0, 0, 0]),
        "dark": lambda frame: replace(frame, image=np.zeros_like(frame.image)),
    }[change]
    monitor = Monitor(RIG.calibration, Settings(clock_is_exact=True))
    before = [monitor.add(frame, 0.3 * index) for index, frame in enumerate(frames)]
    after = [monitor.add(changed(frame), 3.6 + 0.3 * index) for index, frame in enumerate(frames[:8])]
    assert {report["verdict"] for report in before if report} == {"pass"}
    assert [report["verdict"] for report in after if report][-1] == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("calibration", "verdict", "code"),
    [
        (zoomed(RIG.calibration, 1.04), "warn", "lens_mismatch"),
        (
            replace(RIG.calibration, T_camera_lidar=inverted(RIG.calibration.T_camera_lidar)),
            "fail",
            "inverted_transform",
        ),
    ],
)
def test_a_cause_stands_between_full_checks(frames, calibration, verdict, code):
    monitor = Monitor(calibration, Settings())

    reports = [report for index, frame in enumerate(frames) if (report := monitor.add(frame, 3.0 * index))]

    causes = [(report["verdict"], [finding["code"] for finding in report["findings"]]) for report in reports]
    assert causes[-4:] == [(verdict, [code])] * 4 and {told for told, _ in causes} <= {verdict, "inconclusive"}


class Endless(Job):
    """A solution that is still running."""

    done = False

    def __init__(self, work):
        self.cancelled = False

    def cancel(self):
        self.cancelled = True


@pytest.fixture
def busy(frames):
    """A monitor that has passed, and whose solutions from then on never end; and those solutions."""
    jobs = []

    def start(work):
        jobs.append(Endless(work) if jobs else Job(work))
        return jobs[-1]

    monitor = Monitor(RIG.calibration, Settings(clock_is_exact=True), machine=Machine(start))
    reports = [monitor.add(frame, 0.3 * index) for index, frame in enumerate(frames[:4])]
    assert reports[-1]["verdict"] == "pass"
    return monitor, jobs


@pytest.mark.newest
def test_two_frames_name_a_knock_and_its_undoing_while_a_check_runs(frames, busy):
    (monitor, jobs), fresh = busy, itertools.cycle(frames[4:])
    monitor.request(refinement=False)
    assert monitor.answer() is None

    def after(error):
        first, second = (
            monitor.add(bumped(next(fresh), RIG.calibration, error), monitor.window.newest_s + 0.2) for _ in range(2)
        )
        assert first is None and second["window"]["frames"] == 2
        return {name: axis["error"] for name, axis in second["axes"].items() if axis["status"] in ("warn", "fail")}

    for error in np.diag([1, -1, 3, 0, 0.25, 0])[[0, 1, 2, 4]]:
        assert after(error) == pytest.approx({AXES[np.abs(error).argmax()]: error.sum()}, rel=0.2)
        assert after(np.zeros(6)) == {}
    assert jobs[1].cancelled and monitor.answer()["axes"]["roll"]["status"] == "fail"


@pytest.mark.newest
def test_jolts_and_images_of_other_places_are_no_knock(frames, busy):
    monitor, _ = busy
    jolts = [bumped(frame, RIG.calibration, [0, (-1) ** index, 0, 0, 0, 0]) for index, frame in enumerate(frames[4:7])]
    mixed_up = [replace(frames[8 + index], image=frames[index].image) for index in range(3)]

    reports = [monitor.add(frame, 2 + 0.2 * index) for index, frame in enumerate([*jolts, frames[7], *mixed_up])]

    assert reports == [None] * 7 and len(monitor.window) == 11


def test_the_window_is_bounded_by_count_age_and_repeats(frames):
    extractor = Extractor(RIG.calibration, Extraction(), ())
    window, small = Window(extractor), Settings(window_frames=5, window_sec=10.0)

    def held():
        return [int(features.name) for features in window.reduced(extractor, 50)]

    for index, frame in enumerate(frames[:7]):
        window.add(frame, index, small)
    assert held() == [2, 3, 4, 5, 6]
    window.add(frames[0], 15.5, small)
    assert held() == [6, 0]
    for _ in range(12):
        window.add(frames[1], 16, Settings())
    assert held() == [6, 0, *[1] * 8]


def test_beyond_its_memory_the_window_keeps_features_only(frames, monkeypatch):
    monkeypatch.setattr(windows, "_WHOLE_BYTES", 1)
    extractor = Extractor(RIG.calibration, Extraction(), ())
    window = Window(extractor)
    for index, frame in enumerate(frames[:3]):
        window.add(frame, index, Settings())

    assert list(window.reduced(lambda frame: frame, 50)) == [frames[2]]
    assert len(window.reduced(replace(extractor, how=Extraction(fine=True)), 50)) == 3
