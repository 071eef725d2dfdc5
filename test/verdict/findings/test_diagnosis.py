"""Nothing is found where nothing is wrong, or where the data cannot tell."""

from dataclasses import replace

import pytest

from lcc_validator import check, check_frames, read_calibration
from lcc_validator.alignment.estimate import BEYOND_CHANCE
from lcc_validator.geometry.pose import from_vector, perturbed
from support.verdicts import RIG, TRUTH, codes, drive, drive_features, judged, statuses

OF_THE_DATA = {"poor_images", "poor_scene"}


def test_a_right_calibration_has_no_finding_and_is_read_with_the_lens_and_clock_as_given():
    frames, twists = drive()

    result = check_frames(frames, RIG.calibration, twists=twists)

    assert (result.verdict, result.findings, result.notes) == ("pass", (), ()) and result.corrected is RIG.calibration
    assert result.estimate.sensors.fit.fitted_camera == RIG.calibration.camera and not result.estimate.sensors.free


def test_a_weak_peak_convinces_only_where_it_was_foretold():
    found = judged(drive_features()).estimate
    weak = replace(found, significance=BEYOND_CHANCE - 1)

    assert found.convinces([]) and weak.stands_out
    assert weak.convinces([perturbed(TRUTH, [0, 1, 1, 0, 0, 0])])
    assert not weak.convinces([perturbed(TRUTH, [0, 0, 5, 0, 0, 0])])


@pytest.mark.slow
@pytest.mark.parametrize(("error", "verdict"), [([0] * 6, "pass"), ([0, 0, 5, 0.25, 0, 0], "fail")])
def test_kitti_has_no_finding(shared_data, error, verdict):
    reference = read_calibration(shared_data / "kitti_scenes" / "calibration.yaml")
    candidate = replace(reference, T_camera_lidar=reference.T_camera_lidar @ from_vector(error))

    result = check(shared_data / "kitti_scenes", candidate)

    assert (result.verdict, result.findings) == (verdict, ())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pandar_highway", "ouster_fisheye", "nuscenes_front", "livox_courtyard"])
def test_a_thin_set_has_no_cause_found_at_its_reference(shared_data, name):
    assert codes(check(shared_data / name)) <= OF_THE_DATA


@pytest.mark.slow
@pytest.mark.parametrize("scene", [0, 3])
def test_no_lens_or_convention_rescues_an_image_of_another_street(kitti, scene):
    frames, reference = kitti

    result = check_frames([replace(frames[scene], image=frames[scene - 1].image)], reference)

    assert statuses(result) == ["unjudged"] * 6 and codes(result) <= OF_THE_DATA
