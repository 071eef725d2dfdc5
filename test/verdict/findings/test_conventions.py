import json
from dataclasses import replace

import numpy as np
import pytest

from lcc_validator import check_frames, read_calibration
from lcc_validator.cli.main import main
from lcc_validator.geometry.camera import Rectification
from lcc_validator.geometry.pose import from_vector, inverted, perturbed
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.verdict.findings.conventions import undone
from lcc_validator.verdict.result import Candidate
from support.conventions import CONVENTION_ERRORS, mounting
from support.verdicts import RIG, TRUTH, codes, drive, off_by, zoomed

STD = np.repeat([0.04, 0.01], 3)


def posed(T, calibration=RIG.calibration):
    return replace(calibration, T_camera_lidar=T)


def named(T, truth):
    return {finding.code for finding in undone(Candidate(posed(T)), truth, STD)[1]}


def random_mountings(random, count):
    """Looking along any of the LiDAR's level axes, upright or upside down, within a few degrees."""
    for _ in range(count):
        nominal = random.choice([0, 0, 180]), 0, random.choice([0, 0, 90, 180, -90])
        yield mounting(*random.normal(nominal, 1.5), random.normal(0, 0.3, 3))


def random_error(random, deg, m):
    directions = random.normal(size=(2, 3))
    return (directions / np.linalg.norm(directions, axis=1, keepdims=True) * [[deg], [m]]).ravel()


@pytest.mark.parametrize("mistake", CONVENTION_ERRORS)
def test_a_mistake_is_named_on_nearly_any_mounting(mistake):
    """On some mountings a mistake changes next to nothing, or two mistakes give one matrix."""
    expected, make = CONVENTION_ERRORS[mistake]
    random = np.random.default_rng(0)

    answers = [named(make(perturbed(T, random_error(random, 0.15, 0.02))), T) for T in random_mountings(random, 20)]

    assert answers.count(expected) >= 17


def test_a_plain_error_is_no_mistake():
    random = np.random.default_rng(1)
    for truth in random_mountings(random, 200):
        error = random_error(random, 10 ** random.uniform(-1, 1), 10 ** random.uniform(-2, -0.4))

        assert not named(perturbed(truth, error), truth)


def test_the_roughness_of_a_mistaken_calibration_is_no_second_mistake():
    random = np.random.default_rng(2)
    for _ in range(30):
        assert named(inverted(perturbed(TRUTH, random_error(random, 3, 0.1))), TRUTH) == {"inverted_transform"}


def test_a_mistake_is_undone_in_the_stored_transform_and_not_the_rectified_one():
    right = replace(
        RIG.calibration, rectification=Rectification(from_vector([2, 3, 1, 0, 0, 0])[:3, :3], RIG.calibration.camera)
    )
    estimate = right.for_images(rectified=True).T_camera_lidar

    _, (finding,) = undone(Candidate(posed(inverted(TRUTH), right), rectified=True), estimate, STD)

    np.testing.assert_allclose(finding.calibration.T_camera_lidar, estimate, atol=1e-9)


def test_an_inverted_transform_fails_and_is_corrected():
    frames, twists = drive()

    result = check_frames(frames, posed(inverted(TRUTH)), twists=twists)

    assert (result.verdict, codes(result)) == ("fail", {"inverted_transform"}) and result.turn_deg > 90
    assert "pass" not in {axis.status for axis in result.axes.values()}
    np.testing.assert_allclose(result.corrected.T_camera_lidar, TRUTH, atol=1e-9)
    json.dumps(result.to_json(), allow_nan=False)


@pytest.mark.slow
@pytest.mark.parametrize("mistake", ["w first", "w first in tf", "camera_link", "os_sensor", "millimetres"])
def test_a_mistake_on_real_data_gives_the_reference_back(kitti, mistake):
    (frames, reference), (expected, make) = kitti, CONVENTION_ERRORS[mistake]

    result = check_frames(frames, posed(make(reference.T_camera_lidar), reference))

    assert (result.verdict, codes(result)) == ("fail", expected)
    np.testing.assert_allclose(result.corrected.T_camera_lidar, reference.T_camera_lidar, atol=1e-5)


@pytest.mark.slow
def test_an_inverted_pose_with_w_at_the_other_end_gets_a_corrected_file_that_passes(shared_data, tmp_path, capsys):
    data, (expected, make) = shared_data / "kitti_scenes", CONVENTION_ERRORS["inverted, w first"]
    reference = read_calibration(data / "calibration.yaml")
    write_calibration(tmp_path / "mistaken.yaml", posed(make(reference.T_camera_lidar), reference))

    def check(calibration, *flags):
        return main(["check", str(data), "--calibration", str(calibration), *flags])

    assert check(tmp_path / "mistaken.yaml", "--report", str(tmp_path / "report")) == 1
    printed = capsys.readouterr().out
    assert all(code in printed for code in expected)
    assert check(tmp_path / "report" / "corrected.yaml") == 0


@pytest.mark.slow
def test_a_mistake_is_found_beside_a_rough_pose_and_a_wrong_lens(kitti):
    frames, reference = kitti
    rough = off_by([1, -2, 2, 0.1, 0.1, 0], zoomed(reference, 1.04))

    result = check_frames(frames, posed(inverted(rough.T_camera_lidar), rough))

    assert codes(result) == {"inverted_transform", "lens_mismatch"}
    np.testing.assert_allclose(result.corrected.T_camera_lidar, rough.T_camera_lidar, atol=1e-5)
    assert result.corrected.camera.fx == pytest.approx(reference.camera.fx, rel=0.007)
