from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

from lcc_validator.frames.maps import local_map
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.scans import has_few_rings
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.pose import inverted, transformed
from lcc_validator.sim.rig import Rig

RIG = Rig(lidar="spin16", deskewed="middle", size=(64, 36))
TIMES_S = (0.9, 0.8, 0.7), (1.1, 1.2, 1.3)
ROUGH = Twist(np.array([7.5, 0.2, 0.0]), np.array([0.0, 0.0, 0.02]))  # The rig goes straight on at 8 m/s.


@pytest.fixture(scope="module")
def scans():
    return RIG.scan(1.0), [[RIG.scan(time_s) for time_s in side] for side in TIMES_S]


def test_scans_are_laid_where_they_were_taken_although_the_twist_is_rough(scans):
    middle, sides = scans
    merged = local_map(middle, ROUGH, sides, sweeps=True)

    furthest = transformed(inverted(RIG.pose(1.0)) @ RIG.pose(1.3), sides[1][-1].xyz.T).T
    near = furthest[np.linalg.norm(furthest, axis=1) < 25]
    assert np.quantile(cKDTree(merged.xyz).query(near)[0], 0.8) < 0.03


def test_what_stood_where_the_middle_scan_sees_through_is_left_out(scans):
    middle, sides = scans
    y, z = np.mgrid[-0.5:0.5:20j, -0.6:-0.3:10j].reshape(2, -1)
    van = np.column_stack([np.full(len(y), 4.0), y, z]).astype(np.float32)
    before = Cloud(np.vstack([sides[0][0].xyz, van]), stamp=sides[0][0].stamp)

    merged = local_map(middle, ROUGH, [[before], sides[1]], sweeps=True)

    assert len(merged) > 4 * len(middle)
    assert cKDTree(merged.xyz).query(van - [0.8, 0, 0])[0].min() > 0.5


def test_a_scan_of_another_place_is_not_merged(scans):
    elsewhere = replace(RIG, scene="room").scan(1.1)
    assert local_map(scans[0], ROUGH, [[], [elsewhere]], sweeps=True) is None


@pytest.mark.parametrize(("lidar", "few"), [("spin16", True), ("spin32", True), ("spin128", False)])
def test_which_lidars_have_few_rings(lidar, few):
    assert has_few_rings(Rig(lidar=lidar).scan()) == few


@pytest.mark.parametrize(("motion", "mapped"), [("straight", True), ("standing", False)])
def test_rings_are_merged_only_while_the_rig_moves(motion, mapped):
    frames = FrameList(replace(RIG, motion=motion).frames(5)).reduced(lambda frame: frame, 5)
    assert {frame.local_map is not None for frame in frames} == {mapped}
