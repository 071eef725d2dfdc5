from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator import Cloud, Frame, check, check_frames, pipeline, read_calibration
from lcc_validator.frames.motion import STANDING
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.lens_names import make_lens
from support.conventions import mounting
from support.verdicts import RIG, assert_reads, codes, drive, errors, moving, with_camera, zoomed


def only_finding(result):
    (finding,) = result.findings
    assert (finding.code, result.verdict) == ("lens_mismatch", "warn")
    return finding


@pytest.mark.slow
def test_zeroed_distortion_is_shown_by_region_and_blamed_on_the_lens():
    frames, twists = drive()

    result = check_frames(frames, with_camera(RIG.calibration, lens=make_lens("plumb_bob", ())), twists=twists)

    left, centre, right = only_finding(result).details["shift_px_by_region"][1]
    assert centre < 2 and min(left, right) > 5
    assert_reads(errors(result), np.zeros(6), m=0.04)
    again = check_frames(frames, result.corrected, twists=twists)
    assert (again.verdict, again.findings) == ("pass", ())


@pytest.mark.slow
def test_raw_images_taken_for_rectified_ones():
    source = FrameList(moving(*drive()))
    source.rectified = True

    result = pipeline.check(source, RIG.calibration, pipeline.Options())

    assert "image_is_rectified to false" in only_finding(result).message
    assert result.corrected.camera == RIG.calibration.camera


@pytest.mark.slow
def test_rectified_real_images_with_the_raw_lens(kitti):
    frames, reference = kitti

    result = check_frames(frames, with_camera(reference, lens=make_lens("plumb_bob", (-0.37, 0.2, 0, 0, -0.07))))

    assert "image_is_rectified to true" in result.findings[0].message
    assert result.corrected.camera == reference.camera


@pytest.mark.slow
@pytest.mark.parametrize("factor", [0.97, 1.1])
def test_a_wrong_focal_length_on_real_data_is_measured(kitti, factor):
    frames, reference = kitti

    result = check_frames(frames, zoomed(reference, factor))

    only_finding(result)
    assert result.corrected.camera.fx == pytest.approx(reference.camera.fx, rel=0.007)


@pytest.mark.slow
def test_a_real_fisheye_whose_file_names_no_model(shared_data):
    reference = read_calibration(shared_data / "ouster_fisheye" / "calibration.yaml")
    as_pinhole = with_camera(reference, lens=make_lens("plumb_bob", reference.camera.lens.coefficients))

    result = check(shared_data / "ouster_fisheye", as_pinhole)

    assert "belong to the equidistant model" in only_finding(result).message
    assert result.corrected.camera.lens == reference.camera.lens


def painted_wall(calibration, depth_m=5.0):
    """A frame of a wall of patches that both sensors see."""
    random, paint = np.random.default_rng(0), np.full((1200, 1200), 120, np.uint8)
    for x, y, width, height, grey in random.integers((0, 0, 20, 20, 20), (1200, 1200, 90, 90, 236), (900, 5)).tolist():
        paint[y : y + height, x : x + width] = grey

    def painted(origin, rays):
        xyz = (origin + rays * (depth_m - origin[0]) / rays[..., :1]).astype(np.float32)
        return xyz, cv2.remap(paint, 600 - 100 * xyz[..., 1], 600 - 100 * xyz[..., 2], cv2.INTER_LINEAR)

    left, up = np.meshgrid(np.radians(np.arange(-45, 45, 0.2)), np.radians(np.arange(-24, 24, 0.3)))
    xyz, intensity = painted(np.zeros(3), np.dstack([np.cos(left), np.sin(left), np.tan(up)]))
    pose, camera = np.linalg.inv(calibration.T_camera_lidar), calibration.camera
    grey = painted(pose[:3, 3], camera.rays(*np.meshgrid(*map(np.arange, camera.size))) @ pose[:3, :3].T)[1]
    return Frame(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), Cloud(xyz.reshape(-1, 3), intensity.ravel()))


@pytest.mark.slow
def test_at_one_depth_a_wrong_focal_length_is_not_called_a_shift():
    right = replace(RIG.calibration.for_images(rectified=True), T_camera_lidar=mounting(0, 0, 0))

    result = check_frames([painted_wall(right)], zoomed(right, 1.03), twists=[STANDING])

    assert "lens_mismatch" in codes(result) and result.axes["x"].status in ("pass", "unjudged")
    assert result.findings[0].details["focal_change"] == pytest.approx(-0.03, abs=0.007)
