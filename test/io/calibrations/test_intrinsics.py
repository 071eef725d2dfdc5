import io

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import from_vector
from lcc_validator.io.calibrations.intrinsics import from_camera_info
from lcc_validator.io.calibrations.loader import load_intrinsics
from support.calibration_messages import D, K, P, camera_info

POINT = np.array([0.4, -0.3, 5.0])


def pixel(message, rectified):
    calibration = from_camera_info(message).with_extrinsic(np.eye(4)).for_images(rectified=rectified)
    return np.array(calibration.camera.project(np, *calibration.T_camera_lidar[:3, :3] @ POINT)[:2])


@pytest.mark.parametrize("ros", [1, 2])
def test_raw_images_use_k_and_d(ros):
    intrinsics = from_camera_info(camera_info(ros=ros))
    assert np.array_equal(intrinsics.camera.K, K)
    assert (intrinsics.camera.lens.coefficients, intrinsics.camera.size) == (D, (1280, 720))
    assert intrinsics.frame_id == "optical"


def test_rectified_images_use_r_then_p():
    R = from_vector([1, -2, 3, 0, 0, 0])[:3, :3]
    u, v, w = P[:, :3] @ R @ POINT
    assert pixel(camera_info(R=R), rectified=True) == pytest.approx([u / w, v / w])


@pytest.mark.parametrize("rectified", [False, True])
def test_the_region_is_cut_out_before_binning(rectified):
    message = camera_info(binning=(2, 4), roi=(100, 40, 800, 600))
    assert pixel(message, rectified) == pytest.approx((pixel(camera_info(), rectified) - (100, 40)) / (2, 4))
    assert from_camera_info(message).with_extrinsic(np.eye(4)).for_images(rectified=rectified).camera.size == (400, 150)


def test_a_half_size_image_with_unchanged_camera_info_is_reported():
    with pytest.raises(InputError, match=r"640x360 .* 1280x720"):
        from_camera_info(camera_info()).camera.fitted_to((640, 360))


def test_fields_that_a_driver_leaves_empty():
    intrinsics = from_camera_info(camera_info(D=(), R=np.zeros(9), P=np.zeros(12), model=""))
    assert intrinsics.rectification is None
    assert not any(intrinsics.camera.lens.coefficients)


@pytest.mark.parametrize("terms", [4, 5, 8, 12, 14])
def test_no_coefficient_is_cut_off(terms):
    given = tuple([0.001] * 12 + [0, 0])[:terms]
    assert from_camera_info(camera_info(D=given)).camera.lens.coefficients == given


@pytest.mark.parametrize("model", ["equidistant", "fisheye", "kannala_brandt"])
def test_names_of_the_fisheye_model(model):
    assert from_camera_info(camera_info(D=D[:4], model=model)).camera.lens.model == "equidistant"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"K": np.zeros(9)}, "uncalibrated"),
        ({"K": K * np.nan}, "not a finite number"),
        ({"model": "ftheta"}, "unknown lens model 'ftheta'"),
        ({"model": "", "D": D[:4]}, "both plumb_bob and equidistant"),
        ({"roi": (1000, 0, 640, 480)}, "leaves the 1280x720 image"),
        ({"R": 2 * np.eye(3)}, "rectification R: not a rigid"),
    ],
)
def test_refusals(fields, cause):
    with pytest.raises(InputError, match=f"^CameraInfo: .*{cause}"):
        from_camera_info(camera_info(**fields))


@pytest.mark.ros
def test_a_rospy_message_and_its_echo(tmp_path):
    from sensor_msgs.msg import CameraInfo

    sent = CameraInfo(width=1280, height=720, distortion_model="plumb_bob", D=D, K=K.ravel(), P=P.ravel(), binning_x=2)
    sent.header.frame_id, sent.roi.x_offset, sent.roi.width, sent.roi.height = "optical", 100, 800, 600
    wire = io.BytesIO()
    sent.serialize(wire)
    message = CameraInfo().deserialize(wire.getvalue())
    (tmp_path / "echo.txt").write_text(f"{message}\n---\n")
    expected = from_camera_info(camera_info(binning=(2, 0), roi=(100, 0, 800, 600))).camera
    for intrinsics in (from_camera_info(message), load_intrinsics(tmp_path / "echo.txt")):
        assert (intrinsics.camera, intrinsics.frame_id) == (expected, "optical")
