from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.frames.motion import Trajectory, Twist, twist_of
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.scan_matching import stood_still, twist_at
from lcc_validator.frames.scans import fills_in
from lcc_validator.frames.sweep import sweep_of
from lcc_validator.frames.views import Thumbnail, informative, view_numbers
from lcc_validator.geometry.pose import from_vector
from lcc_validator.sim.rig import EPOCH_S, Rig

SIZE = (320, 180)


def test_a_trajectory_gives_the_twist_in_the_lidars_own_frame():
    stamps = np.arange(0, 3, 0.1)
    circle = [from_vector([0, 0, np.degrees(0.5 * t), 20 * np.sin(0.5 * t), -20 * np.cos(0.5 * t), 0]) for t in stamps]
    trajectory = Trajectory(stamps, np.array(circle))

    twist = trajectory.twist_at(1.73)

    np.testing.assert_allclose([twist.linear_m_s, twist.angular_rad_s], [[10, 0, 0], [0, 0, 0.5]], atol=0.01)
    assert trajectory.twist_at(5.0) is None
    assert Trajectory(np.array([0.0, 9.0]), np.array(circle[:2])).twist_at(4.0) is None


def test_deskewing_follows_the_arc_that_the_twist_travels():
    twist, xyz = (
        Twist(np.array([10, 0.5, 0]), np.array([0.05, 0, 0.5])),
        np.random.default_rng(0).normal(0, 15, (3, 50)),
    )
    moved = twist.travel(0.1)

    np.testing.assert_allclose(twist.deskewed(xyz, np.full(50, 0.1)), moved[:3, :3] @ xyz + moved[:3, 3:], atol=1e-3)
    np.testing.assert_allclose(twist_of(moved, 0.1).linear_m_s, twist.linear_m_s, atol=1e-9)


@pytest.mark.parametrize(
    ("scene", "lidar", "least_found", "within_m_s"),
    # Looking down a street, a rosette sees few surfaces that face the motion.
    [
        ("street", "spin16", 4, 0.5),
        ("room", "mid360", 4, 0.2),
        ("room", "rosette", 4, 0.2),
        ("street", "rosette", 2, 0.8),
    ],
)
def test_scans_give_the_twist_or_none(scene, lidar, least_found, within_m_s):
    rig = Rig(scene, lidar, motion="turns")
    twists = {t: twist_at(rig.scan(t), [rig.scan(t - 0.1), rig.scan(t + 0.1)]) for t in (0.9, 1.5, 4.0, 5.0)}
    found = {time_s: twist for time_s, twist in twists.items() if twist}

    assert len(found) >= least_found
    for time_s, twist in found.items():
        expected = rig.trajectory(6).twist_at(EPOCH_S + time_s)
        assert np.linalg.norm(twist.linear_m_s - expected.linear_m_s) < within_m_s
        assert np.linalg.norm(twist.angular_rad_s - expected.angular_rad_s) < 0.04


def test_scans_that_do_not_pin_the_motion_give_none():
    wall, street = Rig("wall", "spin32", motion="standing"), Rig(lidar="spin32")
    elsewhere = replace(Rig("room", "spin32").scan(), stamp=EPOCH_S + 0.1)
    nothing = Cloud(np.zeros((0, 3), np.float32), stamp=EPOCH_S + 0.1)

    assert twist_at(wall.scan(), [wall.scan(0.1)]) is None
    for other in (street.scan(2.0), elsewhere, nothing):
        assert twist_at(street.scan(), [other]) is None


def test_standing_is_told_from_creeping():
    rig = Rig("room", "rosette", motion="standing")
    first, later = rig.scan(), rig.scan(2.0)

    assert stood_still(first, later)
    assert not stood_still(first, replace(later, xyz=later.xyz + np.float32([0.05, 0, 0])))


@pytest.mark.parametrize(
    ("lidar", "fills"), [("spin16", False), ("spin64", False), ("rosette", True), ("mid360", True)]
)
def test_only_patterns_that_do_not_repeat_fill_in(lidar, fills):
    rig = Rig(lidar=lidar)

    assert fills_in(rig.scan(), rig.scan(0.1)) == fills


def test_the_sweep_passes_a_heading_when_its_points_say():
    cloud = Rig(lidar="spin16").scan()

    for timed in (cloud, replace(cloud, time_s=None), replace(cloud, time_s=np.zeros(len(cloud), np.float32))):
        sweep, _ = sweep_of(timed, 0.0)

        assert sweep.has_times == (timed is cloud)
        assert sweep.passing(np.radians(-18)) == pytest.approx(0.005, abs=3e-4)


def test_a_long_stop_and_a_dark_frame_do_not_crowd_out_views():
    standing, driving = Rig(motion="standing", size=SIZE), Rig(size=SIZE)
    images = [standing.image(0.1 * step) for step in range(6)] + [driving.image(step) for step in (2.0, 4.0)]
    thumbnails = [Thumbnail.of(image) for image in (*images, np.zeros_like(images[0]))]

    assert view_numbers(thumbnails).tolist() == [0] * 6 + [1, 2, 3]
    assert informative(thumbnails, 9, per_view=2) == [1, 4, 6, 7, 8]
    assert 8 not in informative(thumbnails, 2, per_view=1)
