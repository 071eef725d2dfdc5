from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import inverted, pose_error
from lcc_validator.sim import rig as rig_module
from lcc_validator.sim.rig import EPOCH_S, Rig
from lcc_validator.sim.scenes import SCENES, Scene
from lcc_validator.sim.shapes import Finish

SMALL = (320, 180)
EXACT = {"range_noise_m": 0, "divergence_rad": 0}


def in_world(rig, cloud):
    """Each point placed by the true pose of its own instant."""
    times_s, which = np.unique(cloud.time_s, return_inverse=True)
    poses = rig._poses(cloud.stamp - EPOCH_S + times_s.astype(float))[which]
    return np.einsum("nij,nj->ni", poses[:, :3, :3], cloud.xyz) + poses[:, :3, 3]


@pytest.fixture
def targets(monkeypatch):
    """A scene in which bright and reflective are the same thing: white diamonds on black."""
    black, white = Finish("blank", (0, 0, 0), 0.0, 50.0), Finish("blank", (5, 5, 5), 9.0)

    def build_side(build, rng):
        build.panel((28, 7, 10), (21, 0, 0), (0, 0, 10), black)
        for x in np.arange(9, 48, 2.0):
            for z in (1, 3, 5):
                right, up = np.array([[1, 0, 0.6], [-0.6, 0, 1]]) * rng.uniform(0.35, 0.55)
                build.panel((x, 6.999, z), right, up, white)

    monkeypatch.setitem(SCENES, "targets", Scene(56.0, 1.8, build_side, black, black, 20.0))
    monkeypatch.setitem(rig_module.CHOICES, "scene", ("targets",))


def misalignment_px(image, camera, points, intensity):
    """The shift of the projected points that best explains their intensity by the picture."""
    u, v, seen = camera.project(np, *points.T)
    seen &= (u > 4) & (v > 4) & (u < camera.size[0] - 5) & (v < camera.size[1] - 5)
    seen &= np.linalg.norm(points, axis=1) < 22
    grey = cv2.GaussianBlur(image[..., 1].astype(np.float32), (0, 0), 0.8)
    layers = grey, *np.gradient(grey)[::-1], np.ones_like(grey)
    design = np.column_stack([map_coordinates(layer, (v[seen], u[seen]), order=1) for layer in layers])
    gain, du, dv, _ = np.linalg.lstsq(design.astype(float), intensity[seen] > 128, rcond=None)[0]
    assert gain * 255 > 0.9
    return np.array([du, dv]) / gain


@pytest.mark.parametrize(
    ("lidar", "lens", "motion", "offset_s", "right"),
    [
        ("spin64", "pinhole", "straight", 0, False),
        ("rosette", "pinhole", "turns", 0.03, True),
        ("mid360", "fisheye190", "turns", 0, False),
    ],
)
def test_lidar_and_camera_agree_within_a_tenth_of_a_pixel(targets, lidar, lens, motion, offset_s, right):
    rig = Rig("targets", lidar, lens, motion, size=(640, 360), time_offset_s=offset_s, baseline_m=0.5, **EXACT)
    cloud = rig.scan(1.0, sweeps=8)
    T_camera_world = rig.calibration.T_camera_lidar @ inverted(rig.pose(1.0 + offset_s))
    camera = rig.right_camera if right else rig.calibration.camera
    T_camera_world = rig.T_right_left @ T_camera_world if right else T_camera_world
    points = in_world(rig, cloud) @ T_camera_world[:3, :3].T + T_camera_world[:3, 3]
    image = rig.image(1.0, right=right)
    assert np.abs(misalignment_px(image, camera, points, cloud.intensity)).max() < 0.1
    assert misalignment_px(np.roll(image, 1, axis=1), camera, points, cloud.intensity)[0] > 0.7


def seen_from(T_world_camera, world):
    """Points in the optical frame, from one pose or from one each."""
    return np.einsum("...ji,...j->...i", T_world_camera[..., :3, :3], world - T_world_camera[..., :3, 3])


@pytest.mark.parametrize(("readout_by", "readout_s"), [("rows", 0.08), ("columns", -0.03)])
def test_a_rolling_shutter_sees_each_line_from_the_pose_of_its_time(targets, readout_by, readout_s):
    rig = Rig("targets", size=(640, 360), readout_s=readout_s, readout_by=readout_by, **EXACT)
    cloud, image, camera = rig.scan(1.0, sweeps=8), rig.image(1.0), rig.calibration.camera
    world, T_lidar_camera = in_world(rig, cloud), inverted(rig.mounting(1.0))
    points = at_once = seen_from(rig.pose(1.0) @ T_lidar_camera, world)
    axis = ("columns", "rows").index(readout_by)
    for _ in range(3):  # a point's line and its time depend on each other
        share = (np.nan_to_num(camera.project(np, *points.T)[axis]) + 0.5) / rig.size[axis]
        points = seen_from(rig._poses(1.0 + (share.clip(0, 1) - 0.5) * readout_s) @ T_lidar_camera, world)
    assert np.abs(misalignment_px(image, camera, points, cloud.intensity)).max() < 0.1
    assert np.abs(misalignment_px(image, camera, at_once, cloud.intensity)).max() > 0.3


def test_a_rolling_shutter_at_rest_changes_nothing():
    rig = Rig(motion="standing", size=SMALL)
    difference = cv2.absdiff(rig.image(), replace(rig, readout_s=0.05).image())
    assert np.mean(difference > 1) < 1e-3


def test_a_knock_puts_the_calibration_off_by_exactly_that_from_its_time_on():
    knock = (1.0, -2.0, 0.5, 0.2, -0.1, 0.05)
    rig = Rig("room", size=(64, 36), knock_at_s=0.9, knock=knock)
    assert np.allclose(pose_error(rig.calibration.T_camera_lidar, rig.mounting(3 * 0.3)), knock, atol=1e-9)
    assert np.array_equal(rig.image(0.8), Rig("room", size=rig.size).image(0.8))
    assert np.array_equal(rig.image(0.9), Rig("room", size=rig.size, T_camera_lidar=rig.mounting(0.9)).image(0.9))


@pytest.mark.parametrize(("instant", "stamp_s"), [("start", 1.15), ("middle", 1.2), ("end", 1.25)])
def test_a_deskewed_sweep_is_straight_at_its_stamp_and_keeps_its_times(instant, stamp_s):
    rig = Rig("wall", "spin16", motion="turns", size=(64, 36), deskewed=instant, **EXACT)
    frame, raw, pose = rig.frame(1.2), replace(rig, deskewed="").scan(1.2), rig.pose(stamp_s)
    assert np.abs(frame.cloud.xyz @ pose[0, :3] + pose[0, 3] - 6).max() < 1e-3
    assert (frame.stamp - EPOCH_S, frame.cloud.stamp - EPOCH_S) == pytest.approx((1.2, stamp_s), abs=1e-6)
    assert np.allclose(stamp_s + frame.cloud.time_s, 1.2 + raw.time_s, atol=1e-6)


@pytest.mark.parametrize("deskewed", ["", "end"])
def test_dropping_the_point_times_moves_no_point(deskewed):
    rig = Rig("room", "spin16", deskewed=deskewed)
    timed, bare = rig.scan(0.5), replace(rig, point_times=False).scan(0.5)
    assert bare.time_s is None and bare.stamp == timed.stamp and np.array_equal(bare.xyz, timed.xyz)


def test_the_varying_route_is_straight_and_goes_from_rest_to_10_m_s():
    poses = Rig(motion="varying").trajectory(4).T_world_lidar
    speed = np.diff(poses[:, 0, 3]) * 50
    assert np.allclose(poses[:, 1:], poses[0, 1:])
    assert (speed.min(), speed.max()) == pytest.approx((0, 10), abs=0.01)
    assert np.abs(np.diff(speed)).max() * 50 < 5


def test_a_sweep_is_bent_by_motion_and_straightened_by_its_times():
    rig = Rig("wall", "spin16", motion="turns", **EXACT)
    cloud = rig.scan(1.2)
    pose = rig.pose(1.2)
    assert np.abs(in_world(rig, cloud)[:, 0] - 6).max() < 1e-3
    assert np.abs(cloud.xyz @ pose[0, :3] + pose[0, 3] - 6).max() > 0.5


def test_range_noise_has_the_asked_size_and_no_bias():
    rig = Rig("wall", "rosette", motion="standing", range_noise_m=0.02)
    xyz = rig.scan().xyz
    error_m = np.linalg.norm(xyz, axis=1) * (1 - 6 / xyz[:, 0])
    assert abs(error_m.mean()) < 0.001
    assert error_m.std() == pytest.approx(0.02, rel=0.05)


def test_a_wide_beam_makes_near_things_grow():
    thin, wide = (Rig(lidar="rosette", motion="standing", divergence_rad=width).scan() for width in (0, 0.01))
    assert len(wide) > len(thin) * 1.002  # more beams catch an outline against the sky


@pytest.mark.parametrize("beams", [16, 32, 64, 128])
def test_spinning_lidars_give_rings_and_times_that_follow_the_azimuth(beams):
    cloud = Rig("room", f"spin{beams}").scan()
    x, y, z = cloud.xyz.T
    assert np.unique(cloud.ring).tolist() == list(range(beams))
    assert np.corrcoef(cloud.ring, np.arctan2(z, np.hypot(x, y)))[0, 1] > 0.9999
    inner = np.abs(cloud.time_s) < 0.049
    assert np.allclose(cloud.time_s[inner], -np.arctan2(y, x)[inner] / (2 * np.pi) * 0.1, atol=1e-4)


@pytest.mark.parametrize("lidar", ["rosette", "mid360"])
def test_livox_patterns_keep_filling_the_view(lidar):
    def cells(sweeps):
        x, y, z = Rig("room", lidar, motion="standing").scan(sweeps=sweeps).xyz.T
        return len(np.unique(np.rint(np.arctan2(y, x) * 500) * 1e4 + np.rint(np.arctan2(z, np.hypot(x, y)) * 500)))

    assert cells(4) > 3 * cells(1)


def test_reflectivity_follows_brightness_only_in_part_and_the_sky_gives_no_return():
    rig = Rig(motion="standing", size=SMALL)
    frame, (camera, extrinsic) = rig.frame(), (rig.calibration.camera, rig.calibration.T_camera_lidar)
    u, v, seen = camera.project(np, *(frame.cloud.xyz @ extrinsic[:3, :3].T + extrinsic[:3, 3]).T)
    seen &= (u > 0) & (v > 0) & (u < SMALL[0] - 1) & (v < SMALL[1] - 1)
    colours = frame.image[np.rint(v[seen]).astype(int), np.rint(u[seen]).astype(int)]
    assert 0.1 < np.corrcoef(colours[:, 1], frame.cloud.intensity[seen])[0, 1] < 0.8
    assert np.count_nonzero(frame.cloud.ring == 63) < 0.9 * np.count_nonzero(frame.cloud.ring == 0)


def test_frames_depend_on_seed_and_time_alone():
    rig = Rig(lidar="spin16", size=SMALL)
    in_turn, alone = list(rig.frames(2, period_s=9))[1], Rig(lidar="spin16", size=SMALL).frame(9)
    assert np.array_equal(in_turn.image, alone.image)
    assert np.array_equal(in_turn.cloud.xyz, alone.cloud.xyz)
    other = Rig(lidar="spin16", size=SMALL, seed=1)
    assert np.abs(other.image(9).astype(int) - alone.image).mean() > 10
    assert not np.allclose(other.calibration.T_camera_lidar, rig.calibration.T_camera_lidar, atol=1e-3)


def test_an_hour_away_the_road_is_still_exact():
    rig = Rig(lidar="spin16", motion="stop_and_go", **EXACT)
    height_m = in_world(rig, rig.scan(3601))[:, 2]
    assert height_m.min() > -1e-3
    assert np.mean(height_m < 0.005) > 0.1


@pytest.mark.parametrize("motion", ["turns", "stop_and_go"])
def test_routes_are_smooth_keep_to_the_road_and_turn_both_ways(motion):
    poses = Rig(motion=motion).trajectory(60).T_world_lidar
    velocity = np.diff(poses[:, :2, 3], axis=0) * 50
    speed = np.linalg.norm(velocity, axis=1)
    yaw_rate = np.degrees(np.diff(np.arctan2(poses[:, 1, 0], poses[:, 0, 0]))) * 50
    assert np.allclose(velocity, speed[:, None] * poses[1:, :2, 0], atol=0.15)
    assert np.abs(np.diff(velocity, axis=0)).max() * 50 < 12
    assert yaw_rate.min() < -30 and yaw_rate.max() > 30
    assert (speed.min() < 1e-9) == (motion == "stop_and_go")
    from_middle_m = np.abs((poses[:, :2, 3] + 28) % 56 - 28)
    assert from_middle_m.min(axis=1).max() < 4.5
    assert from_middle_m.min(axis=1)[from_middle_m.max(axis=1) > 10].max() < 3  # where cars park


def test_a_fisheye_sees_behind_its_own_plane():
    camera = Rig(lens="fisheye190").calibration.camera
    ends = camera.rays(np.array([-0.5, 959.5]), np.full(2, camera.cy))
    assert np.degrees(np.arccos(ends[:, 2])).sum() == pytest.approx(190, abs=0.1)


def test_the_blank_wall_shows_nothing():
    assert np.ptp(Rig("wall", size=SMALL, image_noise=0).image()[..., 1]) <= 1


@pytest.mark.parametrize(
    "fields", [{"scene": "moon"}, {"seed": -1}, {"size": (4000, 3000)}, {"blur_px": np.nan}, {"time_offset_s": 5}]
)
def test_impossible_rigs_are_refused(fields):
    with pytest.raises(InputError):
        Rig(**fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"deskewed": "later"},
        {"readout_s": 30},
        {"readout_by": "diagonals"},
        {"knock": (1, 0, 0, 0, 0, 0)},
        {"knock": (1, 0), "knock_at_s": 1},
        {"knock_at_s": np.nan},
        {"traffic": -1},
        {"traffic": 2, "scene": "room"},
    ],
)
def test_impossible_faults_are_refused(fields):
    with pytest.raises(InputError):
        Rig(**fields)
