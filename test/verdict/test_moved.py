"""Which sensor has moved, on results that are made up from known errors."""

import numpy as np
import pytest

from lcc_validator.geometry.pose import AXES, T_BODY_OPTICAL, from_vector, inverted, perturbed
from lcc_validator.verdict.moved import LIDAR, Reading, common_error, moved_sensors

HEADINGS_DEG = {"front": 0, "left": 70, "right": -70}
STD = np.repeat([0.04, 0.01], 3)
NONE, YAW, PITCH = (0,) * 6, (0, 0, 1, 0, 0, 0), (0, 1, 0, 0, 0, 0)


def record(camera, *, lidar="top", camera_error=NONE, lidar_error=NONE, unjudged=(), findings=(), rng=None):
    true = inverted(from_vector([0, 0, HEADINGS_DEG[camera], 0.5, 0.1, -0.4]) @ T_BODY_OPTICAL)
    estimate = perturbed(true, rng.normal(0, STD)) if rng else true
    tolerances = dict(zip(AXES, np.repeat([0.25, 0.05], 3)))
    return {
        "camera": camera,
        "lidar": lidar,
        "candidate": (perturbed(true, camera_error) @ from_vector(lidar_error)).tolist(),
        "estimate": estimate.tolist(),
        "covariance": np.diag(STD**2).tolist(),
        "findings": findings,
        "axes": {n: {"status": "unjudged" if n in unjudged else "pass", "tolerance": tolerances[n]} for n in AXES},
    }


def named(*records):
    return [(each["kind"], each["sensor"]) for each in moved_sensors(records)]


def test_a_rig_that_is_right_has_no_moved_sensor():
    assert named(*map(record, HEADINGS_DEG), {"verdict": "error"}) == []


@pytest.mark.parametrize("seed", range(10))
def test_any_error_of_one_sensor_is_laid_at_its_door(seed):
    rng = np.random.default_rng(seed)
    error = rng.uniform(0.3, 1, 6) * rng.choice([-1, 1], 6) * np.repeat([3, 0.3], 3)
    by_lidar = [record(camera, lidar_error=error, rng=rng) for camera in HEADINGS_DEG]
    assert named(*by_lidar) == [("lidar", "top")]
    assert (np.abs(common_error([Reading.of(each) for each in by_lidar], LIDAR) - error) < 3 * STD).all()
    others = record("front", rng=rng), record("right", rng=rng)
    assert named(record("left", camera_error=error, rng=rng), *others) == [("camera", "left")]


def test_the_same_pitch_in_each_camera_is_no_one_turn_of_the_lidar():
    moved = moved_sensors([record(camera, camera_error=PITCH) for camera in HEADINGS_DEG])
    assert [each["sensor"] for each in moved] == list(HEADINGS_DEG)
    assert "top may have moved too" in moved[0]["message"]


def test_cameras_that_cannot_judge_the_axis_clear_nobody():
    blind = record("left", lidar_error=YAW, unjudged=["yaw"])
    assert named(record("front", lidar_error=YAW), blind) == [("either", "front")]
    assert named(record("front", lidar_error=YAW), {**blind, "estimate": None}) == [("either", "front")]


def test_errors_on_axes_that_only_one_camera_judges_are_not_taken_for_one():
    one = record("front", camera_error=YAW, unjudged=set(AXES) - {"yaw"})
    other = record("left", camera_error=PITCH, unjudged=set(AXES) - {"pitch"})
    assert {kind for kind, _ in named(one, other)} == {"either"}


def test_an_error_with_a_second_cause_names_no_sensor():
    clock = {"separable": False, "axes": ["x"]}
    assert named(record("front", camera_error=(0, 0, 0, 0.4, 0, 0), findings=[clock]), record("left")) == []


def test_with_two_lidars_one_camera_is_enough():
    assert named(record("front", lidar_error=YAW), record("front", lidar="low")) == [("lidar", "top")]
    knocked = [record("front", lidar=lidar, camera_error=YAW) for lidar in ("top", "low")]
    assert named(*knocked) == [("camera", "front")]
