"""Situations in which users of other calibration tools report a wrong or meaningless answer."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator import Settings, check, check_frames
from lcc_validator.cli.main import main
from lcc_validator.cli.result_table import result_table
from lcc_validator.frames.motion import STANDING
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_vector, inverted
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.judge import judge
from support.verdicts import RIG, assert_reads, drive, errors, features_of, judged, off_by, statuses

pytestmark = pytest.mark.slow


def test_raw_and_rectified_images_get_one_verdict_from_one_camera_info(tmp_path, capsys):
    raw, camera = drive()[0], RIG.calibration.camera
    rectified = [
        replace(frame, image=cv2.undistort(frame.image, camera.K, np.array(camera.lens.coefficients))) for frame in raw
    ]
    for kind, topic, frames in (("raw", "/camera/image_raw", raw), ("rectified", "/camera/image_rect", rectified)):
        write_bag(tmp_path / f"{kind}.bag", frames, RIG.calibration, RIG.trajectory(5), image_topic=topic)

        assert main(["check", str(tmp_path / f"{kind}.bag"), "--json", str(tmp_path / "result.json")]) == 0
        assert f"{topic} ({kind})" in capsys.readouterr().out
        axes = json.loads((tmp_path / "result.json").read_text())["axes"]
        assert_reads([axis["error"] for axis in axes.values()], np.zeros(6))


@pytest.mark.parametrize("size", [(480, 270), (960, 540)])
@pytest.mark.parametrize(("scene", "seed"), [("street", 4), ("street", 1), ("room", 0)])
def test_verdicts_keep_the_order_of_the_errors_and_come_with_units(scene, seed, size):
    rig = Rig(scene, motion="standing", seed=seed, size=size)
    yaws_deg = [0, 0.2, 0.5, 1, 2]
    candidates = [off_by([0, 0, yaw, 0, 0, 0], rig.calibration) for yaw in yaws_deg]
    estimate = judged(features_of([replace(rig.frame(), twist=STANDING)], candidates[-1]), candidates[-1]).estimate

    results = [judge(estimate, candidate, Settings()) for candidate in candidates]

    yaws = [result.axes["yaw"] for result in results]
    ranks = [["pass", "warn", "fail"].index(yaw.status) for yaw in yaws if yaw.status != "unjudged"]
    assert ranks == sorted(ranks) and (yaws[0].status, yaws[-1].status) == ("pass", "fail")
    assert [yaw.error for yaw in yaws] == pytest.approx(yaws_deg, abs=0.15)
    assert yaws[-1].shift_px == pytest.approx(rig.calibration.camera.fx * np.radians(2), rel=0.3)
    assert all(unit in result_table(results[-1]) for unit in (" deg", " cm", " px"))


class Pivoting(Rig):
    """Stands until 0.25 s, and then turns on the spot at 30 degrees a second."""

    def _poses(self, times_s):
        turns = [from_vector([0, 0, 30 * max(time_s - 0.25, 0), 0, 0, 0]) for time_s in times_s]
        return super()._poses(times_s) @ np.array(turns)


def test_a_rig_that_stands_and_then_turns_is_not_failed_for_it(tmp_path):
    rig = Pivoting(motion="standing", seed=4, size=RIG.size)
    frames = list(rig.frames(8))
    for name, times in (("with point times", True), ("without", False)):
        clouds = [frame.cloud if times else replace(frame.cloud, time_s=None) for frame in frames]
        write_bag(tmp_path / f"{name}.bag", [replace(frame, cloud=cloud) for frame, cloud in zip(frames, clouds)])

        result = check(tmp_path / f"{name}.bag", rig.calibration)

        assert result.verdict in ("pass", "inconclusive") and statuses(result)[:3] == ["pass"] * 3, name


def test_points_that_only_a_raised_lidar_sees_do_not_count_against_the_truth():
    def checked(raised_m):
        mount = inverted(from_vector([0, 0, 0, 0.1, 0, -raised_m]) @ T_BODY_OPTICAL)
        rig = Rig("room", motion="standing", size=RIG.size, T_camera_lidar=mount)
        return check_frames([rig.frame()], rig.calibration, twists=[STANDING])

    level, raised = checked(0.0), checked(0.5)

    assert set(statuses(raised)) <= {"pass", "unjudged"} and statuses(raised)[:3] == ["pass"] * 3
    assert_reads(errors(raised), np.zeros(6))
    assert raised.evidence["significance"] > 0.8 * level.evidence["significance"]
