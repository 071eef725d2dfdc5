"""Right mounts on robots whose clocks, drivers, shutters and lenses are not ideal, and mounts that move."""

from dataclasses import replace

import numpy as np
import pytest

import lcc_validator as lcc
from lcc_validator import pipeline
from lcc_validator.cli.main import main
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.camera import Rectification
from lcc_validator.geometry.pose import pose_error
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.io.recording import open_recording
from lcc_validator.report.result_file import read_result
from lcc_validator.sim.faults import backwards, with_lens_error
from lcc_validator.sim.rig import Rig
from support.bumps import bumped
from support.conventions import mounting
from support.verdicts import RIG, assert_reads, codes, drive, errors, off_by, statuses

pytestmark = pytest.mark.slow

STRAIGHT = replace(RIG, motion="straight")


def checked(rig, calibration=None, **more):
    frames, twists = drive(rig)
    return lcc.check_frames(frames, calibration or rig.calibration, twists=twists, **more)


def moved_by(refinement, given):
    return pose_error(refinement.calibration.T_camera_lidar, given.T_camera_lidar)


def test_a_cloud_that_the_driver_has_deskewed_passes_and_hides_no_error():
    rig = replace(STRAIGHT, deskewed="start")

    right = checked(rig)

    assert (right.verdict, right.findings) == ("pass", ()) and "already corrected" in right.notes[0]
    assert_reads(errors(right), np.zeros(6))
    for error_m in (0.4, -0.4):
        wrong = checked(rig, off_by([0, 0, 0, error_m, 0, 0]))
        assert wrong.verdict != "pass" and wrong.axes["x"].error == pytest.approx(error_m, abs=0.04)


def test_through_turns_it_is_no_clock_offset():
    result = checked(replace(RIG, deskewed="start"))

    assert (result.verdict, result.findings) == ("pass", ())


@pytest.mark.parametrize("offset_s", [0.03, 0.5])
def test_late_stamps_at_a_steady_speed_have_two_causes_and_refine_leaves_x(tmp_path, offset_s):
    rig = replace(STRAIGHT, time_offset_s=offset_s, lidar="spin32")
    write_folder(tmp_path / "drive", rig.frames(10, period_s=0.2), rig.calibration)
    given = off_by([1, 0, 0, 0, 0, 0], rig.calibration)
    lcc.write_calibration(tmp_path / "given.yaml", given)

    (finding,) = (result := lcc.check(tmp_path / "drive")).findings
    code = main(
        [
            "refine",
            str(tmp_path / "drive"),
            "--calibration",
            str(tmp_path / "given.yaml"),
            "--output",
            str(tmp_path / "new.yaml"),
        ]
    )

    assert (result.verdict, finding.code, finding.details["separable"]) == ("warn", "time_offset", False)
    assert finding.details["time_offset"] == pytest.approx(offset_s, abs=0.005) and "x" in finding.details["axes"]
    assert result.axes["x"].error == pytest.approx(8 * offset_s, rel=0.1)
    new = lcc.read_calibration(tmp_path / "new.yaml")
    assert code == 3 and "Doubt: Either x is" in (tmp_path / "new.yaml").read_text() and not new.time_offset_s
    assert_reads(pose_error(new.T_camera_lidar, rig.calibration.T_camera_lidar), np.zeros(6))


@pytest.mark.parametrize(("error_m", "status"), [(0.2, "fail"), (0.5, "warn")])
def test_a_clock_that_is_vouched_for_is_no_cause_of_a_shift_up_to_30_cm(error_m, status):
    result = checked(STRAIGHT, off_by([0, 0, 0, error_m, 0, 0]), settings=lcc.Settings(clock_is_exact=True))

    assert result.axes["x"].status == status and codes(result) == ({"time_offset"} if status == "warn" else set())


def test_without_a_known_motion_a_shift_along_the_travel_has_two_causes():
    result = lcc.check_frames(drive(STRAIGHT)[0], off_by([0, 0, 0, 0.25, 0, 0.2]))

    (finding,) = result.findings
    assert finding.details["axes"] == ["x"] and result.axes["x"].status != "fail" and result.axes["z"].status == "fail"


@pytest.mark.parametrize("point_times", [True, False])
def test_a_fitted_offset_is_saved_and_used_by_whatever_reads_the_file(tmp_path, point_times):
    rig = replace(RIG, motion="varying", time_offset_s=0.04, point_times=point_times)
    write_folder(tmp_path / "drive", rig.frames(10, period_s=0.3, start_s=0.5), rig.calibration)

    assert main(["refine", str(tmp_path / "drive"), "--output", str(tmp_path / "new.yaml")]) == 3

    after = lcc.check(tmp_path / "drive", tmp_path / "new.yaml")
    assert lcc.read_calibration(tmp_path / "new.yaml").time_offset_s == pytest.approx(0.04, abs=0.003)
    assert (after.verdict, after.findings) == ("pass", ())


@pytest.fixture(scope="module")
def kitti_drive(shared_data):
    with open_recording(shared_data / "kitti_drive") as recording:
        return list(recording.frames()), recording.calibration()


def test_a_real_camera_that_is_one_frame_late_is_no_fault_of_the_mount_or_the_lens(kitti_drive):
    frames, reference = kitti_drive
    late = [replace(frame, image=following.image) for frame, following in zip(frames, frames[1:])]

    refinement = lcc.refine_frames(late, reference)

    (finding,) = refinement.before.findings
    assert (refinement.before.verdict, finding.code) == ("warn", "time_offset")
    assert finding.details["offset_s"] == pytest.approx(0.21, abs=0.02)  # A frame, and 11 ms if the stamps are right.
    assert_reads(moved_by(refinement, reference), np.zeros(6), deg=0.01, m=0.001)


@pytest.mark.parametrize("readout_s", [0.03, -0.03])
def test_a_side_camera_with_a_rolling_shutter(readout_s):
    result = checked(replace(STRAIGHT, T_camera_lidar=mounting(0, 0, 90), readout_s=readout_s, readout_by="columns"))

    assert set(statuses(result)) <= {"pass", "unjudged"} and statuses(result).count("pass") >= 5


def test_a_shutter_that_rolls_by_rows_is_measured():
    result = checked(replace(RIG, readout_s=0.03))

    assert result.verdict == "pass" and any("rolling shutter" in note for note in result.notes)
    assert result.evidence["fitted"]["row_readout_s"]["value"] == pytest.approx(0.03, abs=0.005)


@pytest.mark.parametrize("knocked_share", [0.2, 0.5])
def test_a_knock_is_found_and_the_last_stretch_is_judged_and_refined(knocked_share):
    frames, twists = drive(count=16)
    first, knock = round(16 * (1 - knocked_share)), np.array([0, 0, 2, 0, 0, 0])
    frames = frames[:first] + [bumped(frame, RIG.calibration, knock) for frame in frames[first:]]

    refinement = lcc.refine_frames(frames, RIG.calibration, twists=twists)

    result, (finding,) = refinement.before, refinement.before.findings
    assert (result.verdict, result.alarms, finding.code) == ("fail", {"yaw"}, "calibration_changed")
    assert finding.details["at_s"] == pytest.approx(0.9 * first, abs=0.01)
    assert {axis["status"] for axis in finding.details["earlier_axes"].values()} == {"pass"}
    assert_reads(moved_by(refinement, RIG.calibration), -knock, deg=0.15, m=0.05)


def test_a_mount_that_moved_and_moved_back_warns():
    frames, twists = drive(count=16)
    frames = [bumped(f, RIG.calibration, [0, 1.5, 0, 0, 0, 0]) if 5 <= at < 10 else f for at, f in enumerate(frames)]

    result = lcc.check_frames(frames, RIG.calibration, twists=twists)

    (finding,) = result.findings
    assert (result.verdict, result.alarms, finding.details["at_s"]) == ("warn", set(), pytest.approx(9.0))
    assert finding.details["earlier_axes"]["pitch"]["status"] == "fail"


def test_a_last_stretch_that_fits_no_pose_is_never_a_pass():
    frames, twists = drive(count=16)
    frames = frames[:11] + [bumped(frame, RIG.calibration, [0, 0, 40, 0, 0, 0]) for frame in frames[11:]]

    assert lcc.check_frames(frames, RIG.calibration, twists=twists).verdict == "inconclusive"


def test_the_time_of_a_knock_is_found_among_frames_that_were_not_judged(tmp_path):
    rig = Rig("room", "spin32", motion="turns", size=(480, 270), knock_at_s=4.3, knock=(0, 0, 2, 0, 0, 0))
    write_bag(tmp_path / "a.bag", rig.frames(32, period_s=0.2), rig.calibration, rig.trajectory(7))

    main(["check", str(tmp_path / "a.bag"), "--frames", "10", "--json", str(tmp_path / "a.json")])

    (finding,) = read_result(tmp_path / "a.json")["findings"]
    assert (finding["code"], finding["at_s"]) == ("calibration_changed", pytest.approx(4.4, abs=0.01))


@pytest.mark.parametrize("knock", [[0, 1, 0, 0, 0, 0], [0, 0, 0, 0.2, 0, 0]], ids=["pitch", "x"])
def test_a_knock_in_the_last_fifth_of_a_real_drive(kitti_drive, knock):
    frames, reference = kitti_drive

    result = lcc.check_frames(frames[:20] + [bumped(frame, reference, knock) for frame in frames[20:]], reference)

    (finding,) = (finding for finding in result.findings if finding.code == "calibration_changed")
    assert finding.details["at_s"] == pytest.approx(frames[20].cloud.stamp - frames[0].cloud.stamp, abs=0.42)


@pytest.mark.parametrize("shift_px", [(10, 0), (0, -10)])
def test_a_wrong_principal_point_is_named_and_turns_no_mount(shift_px):
    given = with_lens_error(RIG.calibration, principal_point_px=shift_px)

    refinement = lcc.refine_frames(drive()[0], given, twists=drive()[1])

    (finding,) = refinement.before.findings
    assert (refinement.before.verdict, finding.code) == ("warn", "lens_mismatch") and refinement.needs_more
    assert "principal point" in finding.message
    assert_reads(moved_by(refinement, given), np.zeros(6), deg=0.25, m=0.05)


def test_a_wrong_fy_is_named():
    result = checked(RIG, with_lens_error(RIG.calibration, fy=0.06))

    (finding,) = result.findings
    assert (result.verdict, finding.code) == ("warn", "lens_mismatch") and "fy" in finding.message
    assert result.corrected.camera.fy == pytest.approx(RIG.calibration.camera.fy, rel=0.005)


def test_odometry_that_runs_backwards_is_named_and_not_used(tmp_path):
    write_bag(tmp_path / "a.bag", RIG.frames(8, period_s=0.2), RIG.calibration, backwards(RIG.trajectory(2)))

    result = lcc.check(tmp_path / "a.bag")

    assert result.verdict == "pass" and any("runs backwards" in note for note in result.notes)


def test_a_knock_to_a_standing_rig_is_found_too():
    rig = Rig("room", motion="standing", size=RIG.size, knock_at_s=0.75, knock=(0, 0, 1, 0, 0, 0))

    result = lcc.check_frames(rig.frames(12), rig.calibration)

    assert (result.verdict, result.alarms, codes(result)) == ("fail", {"yaw"}, {"calibration_changed"})


def test_a_fitted_offset_is_saved_for_rectified_images_too():
    frames, twists = drive()
    source = FrameList(replace(frame, stamp=frame.stamp - 0.02, twist=twist) for frame, twist in zip(frames, twists))
    source.rectified = True
    stored = replace(RIG.calibration, rectification=Rectification(np.eye(3), RIG.calibration.camera))

    refinement = pipeline.refine(source, stored, pipeline.Options())

    assert (
        refinement.calibration.time_offset_s == pytest.approx(0.02, abs=0.003) and refinement.calibration.rectification
    )
