"""The jackknife, the controls and the test of the peak, each by itself."""

from dataclasses import replace

import numpy as np
import pytest

from lcc_validator import Settings
from lcc_validator.alignment.blocks import Blocks
from lcc_validator.alignment.estimate import Rival
from lcc_validator.alignment.optimiser import EXACT, optimise
from lcc_validator.geometry.pose import AXES, perturbed, pose_error
from lcc_validator.verdict.judge import judge
from lcc_validator.verdict.statistics import MIN_CONTROL, Statistics
from support.verdicts import RIG, TRUTH, drive_features, judged, statuses

CONTROL_SIZES = np.repeat([1.0, 0.2], 3)


@pytest.fixture(scope="module")
def found():
    return judged(drive_features()).estimate


@pytest.fixture(scope="module")
def statistics(found):
    return Statistics(found.objective, found.best)


@pytest.mark.parametrize("axis", range(6))
def test_a_failed_control_leaves_its_axis_unjudged_and_no_other(found, monkeypatch, axis):
    monkeypatch.setattr(Statistics, "controls", lambda *_: MIN_CONTROL + 0.01 - 0.02 * np.eye(6)[axis])

    result = judge(found, RIG.calibration, Settings())

    assert statuses(result) == ["unjudged" if at == axis else "pass" for at in range(6)]
    assert "held-out" in result.axes[AXES[axis]].reason and result.verdict == "inconclusive"


def test_controls_hold_for_errors_that_matter_and_fail_for_those_too_small_to_see(statistics):
    assert (statistics.controls(CONTROL_SIZES) > 2 * MIN_CONTROL).all()
    assert (statistics.controls(CONTROL_SIZES / 200) < MIN_CONTROL).all()


def test_the_control_of_a_shift_fails_where_everything_is_far(found):
    edges = found.objective.terms[0]
    far = found.objective.select(np.linalg.norm(edges.points.xyz, axis=0) > 40)

    controls = Statistics(far, optimise(far, 0, found.best, EXACT)).controls(np.repeat([1.0, 0.05], 3))

    assert controls[3] < MIN_CONTROL < controls[2]


def test_the_jackknife_is_that_of_real_refits(found, statistics):
    block, count = statistics.blocks.block, statistics.blocks.count
    refits = [optimise(found.objective.select(block != left_out), 0, found.best, EXACT) for left_out in range(count)]
    shifts = np.array([pose_error(refit.pose, found.best.pose) for refit in refits])
    refitted = (count - 1) * shifts.var(0)

    np.testing.assert_allclose(np.diag(statistics.noise)[:6] ** 0.5, refitted**0.5, rtol=0.25)


def test_a_rival_widens_the_error_bars_only_while_it_is_not_beaten(statistics):
    offset, alone = np.array([0, 0, 0, 0.2, 0, 0]), statistics.covariance()

    assert statistics.covariance([Rival(offset, 1.0, 1.0)])[3, 3] > 0.1**2 > 100 * alone[3, 3]
    np.testing.assert_array_equal(statistics.covariance([Rival(offset, 5.0, 5.0)]), alone)


def test_a_pose_gains_over_a_wrong_one_and_not_over_its_equal(statistics, found):
    assert statistics.gain(found.best.pose, perturbed(TRUTH, [0, 0, 0.5, 0, 0, 0])) > 2 * MIN_CONTROL
    assert statistics.gain(found.best.pose, TRUTH) < MIN_CONTROL


@pytest.mark.parametrize(
    ("significance", "margin", "stands_out"),
    [(6.6, 3.3, True), (6.4, 9, False), (30, 3.2, False), (10.9, None, False), (11.1, None, True)],
)
def test_a_peak_must_beat_chance_and_its_far_rivals(found, significance, margin, stands_out):
    near = Rival(np.array([1.0, 0, 0, 0, 0, 0]), 0.0, 0.0)
    far = [] if margin is None else [Rival(np.array([0, 0, 3.0, 0, 0, 0]), margin, margin)]

    assert replace(found, significance=significance, rivals=[near, *far]).stands_out == stands_out


def test_significance_is_in_standard_deviations_and_counts_cells_not_samples():
    random, cell = np.random.default_rng(0), np.repeat(np.arange(400), 20)
    blocks = Blocks(cell % 24, cell)

    by_chance = [blocks.significance(random.normal(size=400)[cell]) for _ in range(500)]

    assert np.mean(by_chance) == pytest.approx(0, abs=0.15) and np.std(by_chance) == pytest.approx(1, abs=0.1)
    assert blocks.significance(1e6 * (cell == 0)) == pytest.approx(1)
