from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.geometry.pose import transformed
from lcc_validator.sim import raycast
from lcc_validator.sim.rig import Rig
from lcc_validator.sim.traffic import MAX_VEHICLES, vehicles

EXACT = {"range_noise_m": 0, "divergence_rad": 0, "blur_px": 0, "image_noise": 0}


def centres(motion, time_s, count=MAX_VEHICLES):
    """(count, 2): where each vehicle is, by the dark patch beneath it."""
    centre = vehicles(0, count, motion, time_s)["centre"]
    return centre[np.isclose(centre[:, 2], 0.004), :2]


def test_some_stay_ahead_and_some_come_the_other_way_each_at_its_own_speed():
    speed = (centres("straight", 1.01, 4) - centres("straight", 0.99, 4))[:, 0] / 0.02
    assert (speed[::2] > 4).all() and (speed[1::2] < -4).all()
    assert np.diff(np.sort([*speed, 8])).min() > 0.05
    for time_s in (0, 7, 600):
        assert 6 < centres("straight", time_s)[0, 0] - Rig().pose(time_s)[0, 3] < 18


@pytest.mark.parametrize("motion", ["standing", "varying", "turns"])
def test_nothing_collides(motion):
    for time_s in np.arange(0, 20, 0.7):
        places = np.vstack([centres(motion, time_s), Rig(motion=motion).pose(time_s)[:2, 3]])
        apart_m = np.linalg.norm(places[:, None] - places, axis=2)[np.triu_indices(len(places), 1)]
        assert apart_m.min() > 2.5  # side by side in their lanes


def test_each_beam_meets_the_traffic_where_it_is_when_the_beam_is_fired():
    rig = Rig(lidar="rosette", motion="standing", traffic=2, **EXACT)
    cloud, pose = rig.scan(1.0), rig.pose(1.0)

    def on_a_vehicle(xyz, time_s):
        range_m = np.linalg.norm(xyz, axis=1)
        origins, directions = pose[None, :3, 3:].astype(np.float32), (xyz.T / range_m)[None]
        cast_m, _ = raycast.cast(vehicles(rig.seed, 2, rig.motion, time_s), origins, directions)
        return np.abs(cast_m[0] - range_m) < 0.002

    street = replace(rig, traffic=0).scan(1.0)
    of_the_street = np.isin(cloud.xyz[:, 0], street.xyz[:, 0])
    late = cloud.select(~of_the_street & (np.abs(cloud.time_s) > 0.03))
    firings_s = np.unique(late.time_s).tolist()
    when_fired = np.concatenate([on_a_vehicle(late.xyz[late.time_s == at_s], 1.0 + at_s) for at_s in firings_s])
    oncoming = late.xyz[:, 1] > 1.5
    assert oncoming.sum() > 20 and when_fired.mean() > 0.95
    assert on_a_vehicle(late.xyz[oncoming], 1.0).mean() < 0.5


def test_the_camera_sees_the_traffic_where_it_is_at_the_exposure():
    rig = Rig(size=(320, 180), time_offset_s=0.5, traffic=1, **EXACT)
    changed = (rig.image(1.0) != replace(rig, traffic=0).image(1.0)).any(axis=2)
    cloud = rig.scan(1.5).xyz
    ahead = cloud[(np.abs(cloud[:, 1]) < 1) & (np.abs(cloud[:, 0] - 12) < 8) & (cloud[:, 2] > -1.7)]
    u, _, _ = rig.calibration.camera.project(np, *transformed(rig.mounting(1.5), ahead.T))
    columns = np.flatnonzero(changed.any(axis=0))
    assert (columns[0], columns[-1]) == pytest.approx((u.min(), u.max()), abs=2)


def test_a_rolling_shutter_sees_the_traffic_at_each_line_s_time():
    rig = Rig(motion="standing", size=(320, 180), traffic=2, readout_s=0.1, readout_by="columns", **EXACT)
    time_s = next(t for t in np.arange(0, 5, 0.1) if centres("standing", t, 2)[1, 0] - rig.pose(t)[0, 3] < 7)
    rolling, at_once = rig.image(time_s)[:, 40:60].astype(int), replace(rig, readout_s=0)
    then, middle = (at_once.image(time_s + late_s)[:, 40:60] for late_s in (0.1 * (50 / 320 - 0.5), 0))
    assert np.abs(rolling - then).mean() < np.abs(rolling - middle).mean() / 4
