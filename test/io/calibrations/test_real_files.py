"""Every file that the real tools wrote: its values, or why it cannot serve."""

import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import inverted
from lcc_validator.io.calibration_file import read_calibration, read_stereo
from lcc_validator.io.calibrations.loader import (
    MissingIntrinsics,
    load_calibration,
    load_contents,
    load_intrinsics,
)

# Where the file's own convention puts the LiDAR's origin and its x axis, in the optical frame.
EXTRINSICS = {
    "acfr/calibration_quickstart.csv": ("inverted", (0.003, -0.181, -0.086), (0.078, -0.123, 0.989)),
    "autoware/tags_stripped.yaml": ("inverted", (0.006, -0.107, -0.423), (-0.229, -0.024, 0.973)),
    "autoware/with_opencv_tags.yaml": ("inverted", (-0.128, -0.076, -0.284), (1.000, -0.020, -0.011)),
    "fast_calib/calib_result.txt": ("as written", (0.022, -0.086, 0.003), (0.006, 0.013, 1.000)),
    "fast_livo2/HILTI22.yaml": ("as written", (-0.055, 0.068, -0.052), (-1.000, -0.010, 0.007)),
    "fast_livo2/avia.yaml": ("as written", (0.019, 0.105, -0.025), (0.006, -0.006, 1.000)),
    "koide3/calib.json": ("inverted", (-0.053, 0.049, -0.077), (0.019, 0.001, 1.000)),
    "livox_camera_calib/extrinsic.txt": ("as written", (-0.014, 0.035, -0.097), (-0.002, -0.003, 1.000)),
    "opencalib/calib.txt": ("as written", (-0.013, -0.380, -0.551), (0.004, -0.013, 1.000)),
    "opencalib/top_center_lidar-to-center_camera-extrinsic.json": (
        "as written",
        (-0.013, -0.380, -0.551),
        (0.004, -0.013, 1.000),
    ),
}
# fx, cy, the model, the last coefficient and the size.
CAMERAS = {
    "acfr/camera_info.yaml": (1176.93, 612.725, "equidistant", -0.0515253, (1920, 1208)),
    "autoware/tags_stripped.yaml": (1399.064, 621.786, "plumb_bob", -0.0318024, (1920, 1200)),
    "autoware/with_opencv_tags.yaml": (1819.773, 653.576, "plumb_bob", -0.0185154, (1920, 1208)),
    "fast_calib/calib_result.txt": (1794.97, 553.756, "plumb_bob", 0.00100354, (1440, 1080)),
    "fast_livo2/camera_fisheye_HILTI22.yaml": (351.314, 253.840, "equidistant", -0.0037686, (720, 540)),
    "fast_livo2/camera_pinhole.yaml": (1293.569, 522.799, "plumb_bob", 0.000251, (1280, 1024)),
    "kalibr/camchain-imucam_radtan.yaml": (863.728, 385.529, "plumb_bob", 0.00056625, (1280, 720)),
    "kalibr/openvins_euroc_radtan.yaml": (457.587, 255.238, "plumb_bob", -3.55591e-05, (752, 480)),
    "kalibr/openvins_tumvi_equidistant.yaml": (190.442, 254.917, "equidistant", 0.00032995, (512, 512)),
    "koide3/calib.json": (3375.700, 1031.767, "plumb_bob", 0, None),
    "livox_camera_calib/calib.yaml": (1364.45, 535.074, "plumb_bob", 0, None),
    "opencalib/calib.txt": (2117.31, 656.457, "plumb_bob", 0.429959, None),
    "opencalib/center_camera-intrinsic.json": (2117.31, 656.457, "plumb_bob", 0.429959, (1920, 1200)),
    "ros_camera_info/equidistant.yaml": (982.439, 640.527, "equidistant", 0.00151483, (1920, 1280)),
    "ros_camera_info/plumb_bob.yaml": (1178.7915, 651.152, "plumb_bob", 0, (1920, 1280)),
    "ros_camera_info/rational_polynomial.yaml": (1501.928, 940.805, "rational_polynomial", -0.0216304, (2880, 1860)),
}
GUESS = "livox_camera_calib/config_outdoor.yaml"


@pytest.fixture
def folder(shared_data):
    return shared_data / "formats" / "calibrations"


@pytest.fixture
def kitti(shared_data):
    return shared_data / "formats" / "kitti_raw" / "2011_09_26"


def test_no_file_is_left_out(folder):
    assert {str(path.relative_to(folder)) for path in folder.glob("*/*")} == {*EXTRINSICS, *CAMERAS, GUESS}


@pytest.mark.parametrize("name", EXTRINSICS)
def test_extrinsic(folder, name):
    direction, origin, x_axis = EXTRINSICS[name]
    contents = load_contents(folder / name)
    assert contents.T_camera_lidar[:3, 3] == pytest.approx(origin, abs=1e-3)
    assert contents.T_camera_lidar[:3, 0] == pytest.approx(x_axis, abs=1e-3)
    assert direction in contents.remark


@pytest.mark.parametrize("name", CAMERAS)
def test_camera(folder, name):
    fx, cy, model, last_term, size = CAMERAS[name]
    camera = load_intrinsics(folder / name, "cam1" if "openvins" in name else "").camera
    assert (camera.fx, camera.cy, camera.lens.coefficients[-1]) == pytest.approx((fx, cy, last_term), rel=1e-5)
    assert (camera.lens.model, camera.size) == (model, size)


@pytest.mark.parametrize("name", sorted({*CAMERAS, GUESS} - set(EXTRINSICS)))
def test_files_without_a_result_are_refused(folder, name):
    cause = "initial guess" if name == GUESS else "no LiDAR" if "kalibr" in name else "intrinsics only"
    with pytest.raises(InputError, match=f"^{folder / name}: .*{cause}"):
        load_calibration(folder / name)


@pytest.mark.parametrize(
    ("name", "neighbour"),
    [
        ("acfr/calibration_quickstart.csv", "acfr/camera_info.yaml"),
        ("livox_camera_calib/extrinsic.txt", "livox_camera_calib/calib.yaml"),
        ("opencalib/top_center_lidar-to-center_camera-extrinsic.json", "opencalib/center_camera-intrinsic.json"),
    ],
)
def test_intrinsics_are_found_beside_the_result(folder, name, neighbour):
    loaded = load_calibration(folder / name)
    assert loaded.calibration.camera.fx == CAMERAS[neighbour][0]
    assert str(folder / neighbour) in loaded.origin
    assert "found beside it" in loaded.origin


def test_two_cameras_beside_a_result_are_not_guessed_between(folder):
    with pytest.raises(MissingIntrinsics, match=r"camera_fisheye_HILTI22\.yaml, camera_pinhole\.yaml.*--intrinsics"):
        load_calibration(folder / "fast_livo2/avia.yaml")
    loaded = load_calibration(folder / "fast_livo2/avia.yaml", intrinsics=folder / "fast_livo2/camera_pinhole.yaml")
    assert loaded.calibration.camera.size == (1280, 1024)


def test_a_kalibr_camera_is_chosen_by_name_or_topic(folder):
    path = folder / "kalibr/openvins_euroc_radtan.yaml"
    assert load_intrinsics(path, "/cam0/image_raw").camera.fx == 458.654
    with pytest.raises(InputError, match=r"--camera: cam0 \(/cam0/image_raw\), cam1"):
        load_intrinsics(path, "cam2")


def test_autoware_s_clicked_points_land_on_their_pixels(folder):
    """The file keeps the pairs that it was solved from, which proves the direction."""
    path = folder / "autoware/with_opencv_tags.yaml"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    pairs = storage.getNode("CalibData").mat()
    calibration = load_calibration(path).calibration
    points = calibration.T_camera_lidar[:3] @ np.vstack([pairs[:, 2:].T, np.ones(len(pairs))])
    u, v, seen = calibration.camera.project(np, *points)
    assert seen.all()
    assert np.median(np.hypot(u - pairs[:, 0], v - pairs[:, 1])) < 5


@pytest.mark.parametrize("name", ["", "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"])
def test_kitti_raw_gives_the_reference_of_that_day(shared_data, kitti, name):
    reference = read_calibration(shared_data / "kitti_drive" / "calibration.yaml")
    calibration = load_calibration(kitti / name).calibration
    assert calibration.camera == reference.camera
    assert np.allclose(calibration.T_camera_lidar, reference.T_camera_lidar, atol=1e-9)


def test_kitti_s_right_camera(shared_data, kitti):
    left, right = (load_calibration(kitti, camera=name).calibration.T_camera_lidar for name in ("2", "image_03"))
    assert np.allclose(right @ inverted(left), read_stereo(shared_data / "kitti_drive" / "stereo.yaml")[1], atol=1e-6)


def test_kitti_s_unrectified_camera_rectifies_to_the_other(kitti):
    raw = load_calibration(kitti, camera="3_raw").calibration
    assert (raw.camera.fx, raw.camera.size) == (903.7596, (1392, 512))
    rectified = load_calibration(kitti, camera="3").calibration
    assert raw.for_images(rectified=True).camera == rectified.camera
    difference = np.abs(raw.for_images(rectified=True).T_camera_lidar - rectified.T_camera_lidar)
    assert difference[:, :3].max() < 1e-6
    assert (
        difference[:, 3].max() < 1e-3
    )  # KITTI's T_03 and P_rect_03 themselves disagree by a fraction of a millimetre.


def test_kitti_s_imu_file_is_refused(kitti):
    with pytest.raises(InputError, match="IMU to the LiDAR"):
        load_calibration(kitti / "calib_imu_to_velo.txt")
