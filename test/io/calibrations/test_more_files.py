"""R3LIVE's, Apollo's and nuScenes' files, and cameras that not every use needs."""

import json

import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_vector, inverted, to_quaternion
from lcc_validator.io.calibrations.loader import load_calibration, load_intrinsics

T_LIDAR_CAMERA = from_vector([1, 2, 3, 0.6, 0.1, -0.2]) @ T_BODY_OPTICAL
K = [[1000, 0, 800], [0, 1001, 450], [0, 0, 1]]


@pytest.fixture
def more(shared_data):
    return shared_data / "formats/more_calibrations"


def test_r3lives_file_is_kittis_calibration(more, shared_data):
    own, kitti = (
        load_calibration(path).calibration
        for path in (more / "r3live/r3live_config.yaml", shared_data / "kitti_scenes")
    )
    assert np.allclose(own.T_camera_lidar, kitti.T_camera_lidar, atol=1e-4) and np.allclose(
        own.camera.K, kitti.camera.K
    )


def test_kitti_360s_fisheye(more):
    camera = load_intrinsics(more / "kitti360/image_02.yaml").camera
    assert (camera.lens.model, camera.size, camera.K[0, 0]) == ("unified", (1400, 1400), pytest.approx(1336.3))


@pytest.mark.parametrize("model", ["equirectangular", "atan"])
def test_a_conversion_that_needs_no_lens_does_without(more, tmp_path, model, capsys):
    path = tmp_path / "calib.json"
    path.write_text((more / "koide3/calib.json").read_text().replace("equirectangular", model))
    assert main(["convert", str(path), "--to", "tf"]) == 0
    assert " 0.02 0 0.12 -0.5 0.5 -0.5 0.5 " in capsys.readouterr().out
    assert main(["convert", str(path), "--to", "lcc"]) == (2 if model == "atan" else 0)
    assert ("unknown lens model 'atan'" in capsys.readouterr().err) == (model == "atan")


def test_melodics_fisheye(tmp_path):
    (tmp_path / "ost.yaml").write_text(
        f"camera_matrix: {K}\ncamera_model: fisheye\ndistortion_coefficients: [0.1, 0, 0, 0]"
    )
    assert load_intrinsics(tmp_path / "ost.yaml").camera.lens.model == "equidistant"


def apollo(folder, parent, child, pose):
    parts = {"translation": dict(zip("xyz", pose[:3, 3])), "rotation": dict(zip("xyzw", to_quaternion(pose)))}
    (folder / "e.yaml").write_text(
        json.dumps({"header": {"frame_id": parent}, "child_frame_id": child, "transform": parts})
    )
    return folder / "e.yaml"


def test_apollos_extrinsics_find_their_camera_and_their_direction(tmp_path):
    for name, focal in (("front_6mm", 1000), ("front_12mm", 2000)):
        (tmp_path / f"{name}_intrinsics.yaml").write_text(
            f"K: [{focal}, 0, 800, 0, 1001, 450, 0, 0, 1]\nD: [0, 0, 0, 0, 0]"
        )
    for names, pose in (
        (("velodyne128", "front_6mm"), T_LIDAR_CAMERA),
        (("front_6mm", "lidar16"), inverted(T_LIDAR_CAMERA)),
    ):
        calibration = load_calibration(apollo(tmp_path, *names, pose)).calibration
        assert np.allclose(calibration.T_camera_lidar @ T_LIDAR_CAMERA, np.eye(4)) and calibration.camera.fx == 1000
    with pytest.raises(InputError, match="not a LiDAR and a camera"):
        load_calibration(apollo(tmp_path, "novatel", "velodyne128", np.eye(4)))


def test_nuscenes_table_is_joined_through_the_vehicle_and_never_guessed_at(tmp_path):
    def row(token, sensor, pose):
        numbers = {"translation": list(pose[:3, 3]), "rotation": list(np.roll(to_quaternion(pose), 1))}
        return {"token": token, "sensor_token": sensor, "camera_intrinsic": K * sensor.startswith("CAM"), **numbers}

    lidar, path = from_vector([0, 0, -90, 0.9, 0, 1.8]), tmp_path / "calibrated_sensor.json"
    kinds = {"CAM_FRONT": "camera", "CAM_BACK": "camera", "LIDAR_TOP": "lidar", "RADAR_FRONT": "radar"}
    (tmp_path / "sensor.json").write_text(
        json.dumps([{"token": n, "channel": n, "modality": k} for n, k in kinds.items()])
    )
    rows = [row("a", "CAM_FRONT", lidar @ T_LIDAR_CAMERA), row("b", "CAM_BACK", T_BODY_OPTICAL)]
    rows += [row("c", "LIDAR_TOP", lidar), row("d", "RADAR_FRONT", np.eye(4))]
    path.write_text(json.dumps(rows * 500))
    assert np.allclose(load_calibration(path, camera="CAM_FRONT").calibration.T_camera_lidar, inverted(T_LIDAR_CAMERA))
    path.write_text(json.dumps([*rows, row("e", "LIDAR_TOP", np.eye(4))]))
    for camera, message in (("", "2 calibrations of a camera"), ("CAM_FRONT", "2 calibrations of a lidar")):
        with pytest.raises(InputError, match=message):
            load_calibration(path, camera=camera)
    assert np.allclose(load_calibration(path, camera="a,c").calibration.T_camera_lidar, inverted(T_LIDAR_CAMERA))
