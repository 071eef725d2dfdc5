from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator import Settings, check, check_frames
from lcc_validator.io.folder_writer import write_folder
from support.verdicts import RIG, assert_reads, codes, drive, errors, off_by, statuses

STRAIGHT = replace(RIG, motion="straight", time_offset_s=0.03)


def test_an_offset_is_read_and_not_blamed_on_the_pose():
    frames, twists = drive()

    result = check_frames(
        [replace(frame, stamp=frame.stamp - 0.02) for frame in frames], RIG.calibration, twists=twists
    )

    (finding,) = result.findings
    assert (result.verdict, finding.code, finding.details["separable"]) == ("warn", "time_offset", True)
    assert finding.details["time_offset"] == pytest.approx(0.02, abs=0.005)
    assert_reads(errors(result), np.zeros(6))


@pytest.mark.slow
@pytest.mark.parametrize("offset_s", [0.02, 0.1])
def test_setting_the_offset_that_was_read_clears_the_finding(tmp_path, offset_s):
    rig = replace(RIG, time_offset_s=offset_s)
    write_folder(tmp_path, rig.frames(18), rig.calibration)

    (finding,) = check(tmp_path).findings
    after = check(tmp_path, settings=Settings(time_offset=finding.details["time_offset"]))

    assert finding.details["time_offset"] == pytest.approx(offset_s, abs=0.005)
    assert f"{1000 * finding.details['offset_s']:.0f} ms later" in finding.message
    assert (after.verdict, after.findings) == ("pass", ())


@pytest.mark.slow
def test_a_long_even_turn_does_not_hide_part_of_an_offset():
    """The frames of such a turn line up at any offset, each with its own yaw."""
    rig = replace(RIG, time_offset_s=0.1)
    frames = [rig.frame(time_s) for time_s in (0.0, 1.3, 1.45, 1.6, 1.75, 1.9, 3.3)]
    twists = [rig.trajectory(4).twist_at(frame.stamp) for frame in frames]

    result = check_frames(frames, off_by([0, 0, -3, 0, 0, 0]), twists=twists)

    assert result.findings[0].details["offset_s"] == pytest.approx(0.1, abs=0.005)
    assert result.axes["yaw"].error == pytest.approx(-3, abs=0.35)


@pytest.mark.slow
def test_late_blurred_images_in_turns_both_ways_are_no_yaw_error():
    frames, twists = drive(replace(RIG, time_offset_s=0.1), 12)
    turn_rates = [twist.angular_rad_s[2] for twist in twists]
    blurred = [replace(frame, image=cv2.GaussianBlur(frame.image, (0, 0), 2.5)) for frame in frames]

    result = check_frames(blurred, RIG.calibration, twists=twists)

    assert min(turn_rates) < -0.3 and max(turn_rates) > 0.3
    assert codes(result) == {"time_offset", "poor_images"}
    assert result.findings[0].details["offset_s"] == pytest.approx(0.1, abs=0.01)
    assert set(statuses(result)) <= {"pass", "unjudged"}


@pytest.mark.slow
def test_at_constant_speed_both_causes_are_named():
    frames, twists = drive(STRAIGHT)

    result = check_frames(frames, STRAIGHT.calibration, twists=twists)

    (finding,) = result.findings
    assert (finding.code, finding.details["separable"], finding.details["axes"]) == ("time_offset", False, ["x"])
    assert finding.details["offset_s"] == pytest.approx(0.03, abs=0.005)
    assert result.axes["x"].error == pytest.approx(0.24, abs=0.03)


@pytest.mark.slow
def test_an_offset_that_cannot_be_all_that_is_wrong_is_still_a_second_cause_of_its_part():
    frames, twists = drive(STRAIGHT)

    result = check_frames(frames, off_by([0, 0, 5, 0, 0, 0]), twists=twists)

    (finding,) = result.findings
    assert (result.axes["yaw"].status, result.axes["x"].status) == ("fail", "warn")
    assert finding.message.startswith("Either x is") and finding.details["axes"] == ["x"]


@pytest.mark.slow
def test_turns_show_that_a_forward_shift_is_no_offset():
    frames, twists = drive()

    result = check_frames(frames, off_by([0, 0, 0, 0.25, 0, 0]), twists=twists)

    assert (result.axes["x"].status, result.findings, result.notes) == ("fail", (), ())
