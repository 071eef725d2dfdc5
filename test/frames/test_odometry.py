from dataclasses import replace
from functools import lru_cache

import numpy as np
import pytest

from lcc_validator.frames import scan_sequence
from lcc_validator.frames.motion import STANDING, Trajectory, Twist
from lcc_validator.frames.odometry import Odometry
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.scan_matching import twist_at
from lcc_validator.frames.scans import Scans
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.pose import from_vector
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import Rig

RIG = Rig("room", "spin16", motion="turns")
SPEED_M_S = 25.0
SIGNS_M = (-27, -21, -16, -7, 0, 6, 14, 19, 27)


@lru_cache(maxsize=1)
def room_scans():
    return [RIG.scan(0.1 * step) for step in range(5)]


def scans_of(clouds):
    return Scans([Message.of(cloud, cloud.stamp) for cloud in clouds])


def motorway(time_s, signs_m=(), lorries_m_s=None):
    """A road between two walls, with signs at these places along it, and three lorries at one speed."""
    rng = np.random.default_rng(round(1000 * time_s))
    boxes = [((-30, -8, -2), (30, 8, -2), 12_000), *(((-30, y, -2), (30, y, 1), 5_000) for y in (-8, 8))]
    for ahead_m in np.subtract(signs_m, SPEED_M_S * time_s):
        boxes.append(((ahead_m, 6, 1.5), (ahead_m, 7.5, 4.5), 150))
    for left_m, start_m in [] if lorries_m_s is None else [(-5, 8.2), (-1.3, 12.2), (2.5, -12.2)]:
        ahead_m = start_m + (lorries_m_s - SPEED_M_S) * time_s
        boxes.append(((ahead_m, left_m, -1.5), (ahead_m, left_m + 2.5, 2), 1_500))
    xyz = np.vstack([rng.uniform(low, high, (count, 3)) for low, high, count in boxes])
    return Cloud((xyz + rng.normal(0, 0.015, xyz.shape)).astype(np.float32), stamp=time_s)


def speeds(clouds, indices=None):
    twists = Odometry(scans_of(clouds)).twists(indices or range(len(clouds)))
    return [twist and twist.linear_m_s[0] for twist in twists.values()]


@pytest.mark.parametrize("lorries_m_s", [SPEED_M_S, SPEED_M_S - 5])
def test_traffic_is_not_taken_for_the_world(lorries_m_s):
    def drive(signs_m):
        return [motorway(0.1 * step, signs_m, lorries_m_s) for step in range(3)]

    assert speeds(drive(())) == [None] * 3
    assert speeds(drive(SIGNS_M)) == pytest.approx([SPEED_M_S] * 3, abs=0.3)


def test_a_cloud_whose_origin_is_on_the_road_is_matched_too():
    clouds = [motorway(0.1 * step, SIGNS_M) for step in range(2)]
    in_vehicle_frame = [replace(cloud, xyz=cloud.xyz + np.float32([0, 0, 2])) for cloud in clouds]

    twist = twist_at(in_vehicle_frame[0], in_vehicle_frame[1:])

    np.testing.assert_allclose(twist.linear_m_s, [SPEED_M_S, 0, 0], atol=0.3)


@pytest.fixture
def scripted(monkeypatch):
    """Gives the speeds of scans 0.2 s apart that match from rest as told, and from a start only if that is asked."""

    def run(from_rest, indices=None, *, carries=False):
        def matched(cloud, _):
            speed_m_s = from_rest[round(cloud.stamp / 0.2)]
            return None if speed_m_s is None else Twist(np.array([speed_m_s, 0, 0]), np.zeros(3))

        monkeypatch.setattr(scan_sequence, "quick_twist", matched)
        monkeypatch.setattr(scan_sequence, "thorough_twist", lambda *_: None)
        monkeypatch.setattr(scan_sequence, "carried_twist", lambda _, __, known, ___: known if carries else None)
        return speeds([Cloud(np.ones((1, 3), np.float32), stamp=0.2 * at) for at in range(len(from_rest))], indices)

    return run


def test_a_twist_that_its_neighbours_contradict_is_replaced(scripted):
    assert scripted([20, 20, 0, 21, 21]) == pytest.approx([20, 20, 20.5, 21, 21])
    assert scripted([20, 0]) == [None, None]


def test_only_short_gaps_are_bridged(scripted):
    assert scripted([None, 10, None, None, 13, None]) == pytest.approx([None, 10, 11, 12, 13, None])
    assert scripted([10, None, None, None, 10]) == [10, None, None, None, 10]


def test_a_twist_is_carried_both_ways_and_from_scans_that_were_not_picked(scripted):
    assert scripted([None] * 7 + [10] + [None] * 7, carries=True) == [10] * 15
    for beside in ([None, 10, None, None, None], [None, None, None, 10, None]):
        assert scripted(beside, [2], carries=True) == [10]


def test_few_of_many_scans_are_read_and_only_once():
    read = []

    def message(index):
        return Message(0.1 * index, 0.0, lambda: read.append(index) or motorway(0.1 * index))

    odometry = Odometry(Scans([message(index) for index in range(5000)]))

    assert odometry.twists([100, 4000]) == {100: None, 4000: None}
    assert all(min(abs(index - 100), abs(index - 4000)) <= 3 for index in read)
    read.clear()
    assert odometry.twists([4000]) == {4000: None} and not read


def test_a_given_twist_is_taken_as_it_is():
    frames = [Frame(np.full((8, 8, 3), at, np.uint8), cloud) for at, cloud in enumerate(room_scans())]
    frames[2] = replace(frames[2], twist=STANDING)

    twists = list(FrameList(frames).reduced(lambda frame: frame.twist, 5))

    assert [twist.standing for twist in twists] == [False, False, True, False, False]


def scaled(poses, factor):
    poses = poses.copy()
    poses[:, :3, 3] *= factor
    return poses


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda poses: poses, None),
        (lambda poses: poses @ from_vector([0, 0, 180, 0, 0, 0]), "backwards"),
        (lambda poses: poses @ from_vector([0, 0, 90, 0, 0, 0]), "another frame"),
        (lambda poses: poses @ from_vector([180, 0, 0, 0, 0, 0]), "turns at"),
        (lambda poses: scaled(poses, 2), "scale"),
        (lambda poses: poses[:1].repeat(len(poses), 0), "stalled"),
    ],
)
def test_recorded_poses_are_used_only_if_the_scans_bear_them_out(spoil, cause):
    clouds, truth = room_scans(), RIG.trajectory(1)
    odometry = Odometry(scans_of(clouds), [Trajectory(truth.stamps, spoil(truth.T_world_lidar))] * len(clouds))

    twist, expected = odometry.twists([1, 2, 3])[2], truth.twist_at(clouds[2].middle_stamp)

    assert [cause in note for note in odometry.notes] == ([True] if cause else [])
    np.testing.assert_allclose(twist.linear_m_s, expected.linear_m_s, atol=0.2 if cause else 0)
    np.testing.assert_allclose(twist.angular_rad_s, expected.angular_rad_s, atol=0.04 if cause else 0)


def test_recorded_poses_are_believed_where_the_scans_cannot_tell():
    clouds = [motorway(0.1 * step, lorries_m_s=SPEED_M_S) for step in range(2)]
    poses = Trajectory(np.array([0.0, 1.0]), np.array([np.eye(4), from_vector([0, 0, 0, SPEED_M_S, 0, 0])]))
    odometry = Odometry(scans_of(clouds), [poses] * 2)

    assert twist_at(clouds[0], clouds[1:]) is None
    assert odometry.twists([0, 1])[0].linear_m_s[0] == pytest.approx(SPEED_M_S) and not odometry.notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "first_m_s", "last_m_s"),
    [("night_motorway", 30, 30), ("lyft_pull_away", 0, 11.8), ("kitti_drive", 11, 11)],
)
def test_real_drives_have_a_smooth_speed_throughout(shared_data, name, first_m_s, last_m_s):
    with open_recording(shared_data / name) as recording:
        found = list(recording.reduced(lambda frame: np.linalg.norm(frame.twist.linear_m_s), 50))

    assert (found[0], found[-1]) == pytest.approx((first_m_s, last_m_s), abs=0.5)
    assert np.abs(np.diff(found, 2)).max() < 0.5


@pytest.mark.slow
def test_unrelated_scenes_have_no_motion(shared_data):
    with open_recording(shared_data / "kitti_scenes") as recording:
        assert all(recording.reduced(lambda frame: frame.twist is None, 50))
