from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.alignment.features import extract
from lcc_validator.live.throttle import CpuBudget
from lcc_validator.settings import Settings
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.monitor import Monitor
from lcc_validator.verdict.window import Window
from support.bumps import bumped

RIG = Rig(seed=3, size=(640, 360))


@pytest.fixture(scope="module")
def frames():
    return list(RIG.frames(12, period_s=0.5))


def features(frame):
    return extract(frame, RIG.calibration, RIG.trajectory(7).twist_at(frame.stamp))


@pytest.mark.slow
@pytest.mark.parametrize(("change", "verdict"), [("bump", "fail"), ("far", "inconclusive"), ("dark", "inconclusive")])
def test_a_full_window_does_not_outvote_the_newest_frames(frames, change, verdict):
    changed = {
        "bump": lambda frame: bumped(frame, RIG.calibration, [0, 0, 0, 0.2, 0, 0]),
        "far": lambda frame: bumped(frame, RIG.calibration, [0, 25, 0, 0, 0, 0]),
        "dark": lambda frame: replace(frame, image=np.zeros_like(frame.image)),
    }[change]
    monitor = Monitor(RIG.calibration, Settings())
    before = [monitor.add(features(frame), 0.3 * index) for index, frame in enumerate(frames)]
    after = [monitor.add(features(changed(frame)), 3.6 + 0.3 * index) for index, frame in enumerate(frames[:8])]
    assert {report["verdict"] for report in before if report} == {"pass"}
    assert [report["verdict"] for report in after if report][-1] == verdict


def test_the_window_is_bounded_by_count_age_and_repeats(frames):
    found = [features(frame) for frame in frames[:7]]
    window = Window(RIG.calibration, Settings(window_frames=5, window_sec=10.0))
    for index, item in enumerate(found):
        window.add(item, index)
    assert window.features == found[2:]
    window.add(found[0], 15.5)
    assert window.features == [found[6], found[0]]

    window.settings = Settings()
    for _ in range(30):
        window.add(found[1], 16)
    assert window.features == [found[6], found[0], *[found[1]] * 8]


def test_the_budget_allows_a_burst_and_then_holds_the_share():
    budget, now, used_s = CpuBudget(0.45, 2.0), 0.0, 0.0
    assert budget.spend(1.5, 0.0) < 0
    while now < 600:
        now, used_s = max(now + 0.5, budget.spend(0.5, now + 0.5)), used_s + 0.5
    assert used_s / now == pytest.approx(0.45, abs=0.005)
