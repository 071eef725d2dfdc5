"""One made-up rig, written in each tool's convention."""

import json
import re

import numpy as np
import pytest

from lcc_validator.cli.main import main
from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_rpy, from_vector, inverted, rigid, to_quaternion, to_rpy
from lcc_validator.io.calibrations.intrinsics import from_camera_info
from lcc_validator.io.calibrations.loader import (
    MissingExtrinsic,
    MissingIntrinsics,
    extrinsic_of,
    load_calibration,
    load_contents,
)
from support.calibration_messages import D, K, camera_info
from support.conventions import mounting

T = from_vector([2, -3, 1, 0.1, -0.2, -0.3]) @ T_BODY_OPTICAL.T
TURN = from_vector([0.5, 0.4, -0.6, 0, 0, 0])
TO_THE_RIGHT = mounting(1, 2, -88)
SHIFT = rigid(np.eye(3), (0.06, 0.001, 0.003))


def words(values, between=" "):
    return between.join(map(repr, np.ravel(values).tolist()))


def rows(values, between=","):
    return "".join(words(row, between) + "\n" for row in values)


def opencalib(sensor="top_lidar", target="front_camera"):
    param = {"sensor_calib": {"rows": 4, "cols": 4, "data": T.tolist()}}
    return json.dumps({"pair": {"sensor_name": sensor, "target_sensor_name": target, "param": param}}, indent="\t")


def direct_visual(key="T_lidar_camera"):
    camera = {"camera_model": "plumb_bob", "intrinsics": [800, 810, 640, 360], "distortion_coeffs": D}
    return json.dumps({"camera": camera, "results": {key: [*inverted(T)[:3, 3], *to_quaternion(inverted(T))]}})


CAMERA_INFO = f"camera_matrix: {K.tolist()}\ndistortion_coefficients: {list(D)}\n"
PROJECTIONS = f"P0: {words(K @ np.eye(4)[:3])}\nP2: {words(K @ SHIFT[:3])}\n"
T_RECTIFIED = inverted(SHIFT) @ T
R_AND_T = f"Rcl: {T[:3, :3].ravel().tolist()}, Pcl: {T[:3, 3].tolist()}"
ACFR = "roll,pitch,yaw,x,y,z\n" + rows([[*to_rpy(inverted(T)), *inverted(T)[:3, 3]]] * 12)
FILES = {
    "direct_visual_lidar_calibration": direct_visual(),
    "livox_camera_calib": rows(T),
    "livox_camera_calib, printed by NumPy": "# rig 2\n" + np.array2string(T, precision=12),
    "livox_camera_calib, quoted": "".join(f'"{cells}"\n' for cells in rows(T, '","').split()),
    "direct_visual_lidar_calibration, pasted": f"```json\n// rig 2\n{direct_visual()}\n```",
    "FAST-LIVO2": f"extrin_calib: {{extrinsic_T: [1, 2, 3], {R_AND_T}}}",
    "FAST-LIVO2, for ROS 2": f"/**:\n  ros__parameters:\n    extrin_calib: {{{R_AND_T}}}",
    "Autoware": f"CameraExtrinsicMat: {inverted(T).tolist()}\nCameraMat: {K.tolist()}\nDistCoeff: {list(D)}",
    "OpenCalib extrinsic": opencalib(),
    "OpenCalib calib.txt": f"K: {words(K)}\nD: {words(D)}\nT: {words(T[:3])}",
    "OpenCalib extrinsic.txt": "Extrinsic = \n" + ",\n".join(map(str, T.tolist())) + "\nRoll = 3\nx = 1\n",
    "OpenCalib saved": (
        f"Extrinsic:\nR:\n{rows(T[:3, :3], ' ')}t: {words(T[:3, 3])}\n************* json format *************\n"
        f"Extrinsic:\n{str(T.tolist())[1:-1]}\n\nIntrinsic:\n{str(K.tolist())[1:-1]}\n\nDistortion:\n{list(D)}"
    ),
    "ACFR": ACFR,
    "ACFR, with an outlier": ACFR + "-1,0,-1,2,2,2\n",
    "ACFR, from a German spreadsheet": "Rig 2\n\n" + ACFR.replace(",", ";").replace(".", ",") + ";;;;;\n",
    "KITTI odometry": f"{PROJECTIONS}Tr: {words(T_RECTIFIED[:3])}",
    "KITTI odometry, object": (
        f"{PROJECTIONS}R0_rect: {words(TURN[:3, :3])}\nTr_velo_to_cam: {words((TURN.T @ T_RECTIFIED)[:3])}"
    ),
    "KITTI odometry, object or tracking": (
        f"{PROJECTIONS}R_rect {words(TURN[:3, :3])}\nTr_velo_cam {words((TURN.T @ T_RECTIFIED)[:3])}"
    ),
}


def saved(folder, text, name="result"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("windows", [False, True])
def test_every_tool_gives_the_same_rig(tmp_path, name, windows):
    saved(tmp_path, CAMERA_INFO, "camera.yaml")
    text = "\ufeff" + FILES[name].replace("\n", "\r\n") if windows else FILES[name]
    loaded = load_calibration(saved(tmp_path, text))
    assert np.allclose(loaded.calibration.T_camera_lidar, T, atol=1e-9)
    assert np.array_equal(loaded.calibration.camera.K, K)
    assert name.split(",")[0] in loaded.origin


BARE_MATRICES = {
    # The name, the matrix, which way it is taken, whether data are asked, and whether it serves without them.
    "upright as written": ("m.txt", T, T, True, True),
    "upright if inverted": ("m.txt", inverted(T), T, True, False),
    "named": ("calib_cam0_to_velo.txt", inverted(T), T, False, True),
    "named the other way": ("Lidar2Camera.csv", T, T, False, True),
    "named against its numbers": ("lidar_to_cam.txt", inverted(T), T, True, False),
    "named as people read both ways": ("T_lidar_camera.txt", inverted(T), T, True, False),
    "upright both ways": ("m.txt", TO_THE_RIGHT, TO_THE_RIGHT, True, False),
    "so, from livox_camera_calib": ("extrinsic.txt", TO_THE_RIGHT, TO_THE_RIGHT, True, True),
}


@pytest.mark.parametrize("case", BARE_MATRICES)
def test_a_bare_matrix_s_direction_comes_from_its_name_and_its_numbers(tmp_path, case):
    name, written, meant, is_open, presumed = BARE_MATRICES[case]
    saved(tmp_path, CAMERA_INFO, "camera.yaml")
    path = saved(tmp_path, rows(written), name)

    loaded = load_calibration(path)

    assert np.allclose(loaded.calibration.T_camera_lidar, meant) and len(loaded.readings) == 1 + is_open
    if presumed:
        assert np.allclose(extrinsic_of(load_contents(path)), meant)
    else:
        with pytest.raises(InputError, match="--direction lidar-to-camera or --direction camera-to-lidar"):
            extrinsic_of(load_contents(path))
    assert np.allclose(extrinsic_of(load_contents(path, direction="camera-to-lidar")), inverted(written))
    assert len(load_calibration(path, direction="lidar-to-camera").readings) == 1


def test_kitti_360_s_matrix_maps_camera_to_lidar(shared_data, capsys):
    assert (
        main(["convert", str(shared_data / "formats/more_calibrations/kitti360/calib_cam_to_velo.txt"), "--to", "tf"])
        == 0
    )
    printed = capsys.readouterr()
    assert re.search(r" 0\.804\d* 0\.299\d* -0\.177", printed.out) and "camera to LiDAR and is inverted" in printed.err


def test_opencalib_s_automatic_result_is_read_from_its_matrix(shared_data):
    pose = extrinsic_of(load_contents(shared_data / "formats/more_calibrations/opencalib/extrinsic.txt"))
    assert np.allclose(pose[2], (0.999405, 0.0188516, 0.028867, -0.0869361), atol=1e-5)


def test_an_extrinsic_alone_asks_for_intrinsics_and_takes_camera_info(tmp_path):
    path = saved(tmp_path, rows(T))
    with pytest.raises(MissingIntrinsics, match="--intrinsics"):
        load_calibration(path)
    loaded = load_calibration(path, intrinsics=from_camera_info(camera_info(binning=(2, 2))))
    assert (loaded.calibration.camera.size, loaded.calibration.rectification.camera.fx) == ((640, 360), 350)
    assert "intrinsics from CameraInfo (binning 2x2" in loaded.origin


def test_named_intrinsics_replace_the_file_s_own(tmp_path):
    other = saved(tmp_path, CAMERA_INFO.replace("800.0", "900.0"), "other.yaml")
    path = saved(tmp_path, direct_visual())
    assert load_calibration(path).calibration.camera.fx == 800
    assert load_calibration(path, intrinsics=other).calibration.camera.fx == 900
    with pytest.raises(InputError, match="matrix: it holds no intrinsics"):
        load_calibration(path, intrinsics=saved(tmp_path, rows(T), "matrix"))


def test_opencalib_s_intrinsics_are_matched_by_the_camera_s_name(tmp_path):
    for name, scale in (("rear_camera", 2), ("front_camera", 1)):
        with pytest.raises(MissingIntrinsics):
            load_calibration(saved(tmp_path, opencalib()))
        param = {"cam_K": {"data": (K * [scale, 1, 1]).tolist()}, "cam_dist": {"data": [D]}}
        saved(tmp_path, json.dumps({name: {"sensor_name": name, "param": param}}), f"{scale}.json")
    assert load_calibration(tmp_path / "result").calibration.camera.fx == 800


def test_a_broken_neighbour_is_named(tmp_path):
    saved(tmp_path, CAMERA_INFO + "distortion_model: omni", "camera.yaml")
    saved(tmp_path, "a: [", "unrelated.yaml")
    with pytest.raises(MissingIntrinsics, match=r"camera\.yaml: unknown lens model 'omni'"):
        load_calibration(saved(tmp_path, rows(T)))


def test_acfr_s_mean_holds_across_half_a_turn(tmp_path):
    path = saved(tmp_path, "roll,pitch,yaw,x,y,z\n" + rows([[-1.5, 0, yaw, 0, 0, 0] for yaw in (3.14, -3.14)]))
    assert np.allclose(load_contents(path).T_camera_lidar, inverted(from_rpy((-1.5, 0, np.pi), (0, 0, 0))))


REFUSALS = {
    "intrinsics only": (MissingExtrinsic, CAMERA_INFO),
    "an initial guess is not a result": (InputError, direct_visual("init_T_lidar_camera")),
    "no Tr line": (InputError, PROJECTIONS),
    "E_0 is missing": (InputError, f"K_0: {K.tolist()}\nC_0: []"),
    "'top_lidar' to 'left_lidar', not a LiDAR to a camera": (InputError, opencalib(target="left_lidar")),
    "'camera' to 'velodyne'": (InputError, opencalib("camera", "velodyne")),
    "unknown lens model 'atan'": (InputError, direct_visual().replace("plumb_bob", "atan")),
    "unknown lens model 'ATAN'": (InputError, "cam_model: ATAN"),
    "unknown lens model 'fov'": (InputError, "cam0: {camera_model: fov}"),
    "transposed": (InputError, rows(T.T)),
    "not a rigid transform": (InputError, rows(T[:3] * 2)),
    "holds 9 numbers, not 16 or 12": (InputError, rows(K)),
    "'-nan', which is not a finite": (InputError, rows(T[:2]) + "-nan,0,0,0"),
    "Pcl is missing": (InputError, f"Rcl: {np.eye(3).tolist()}"),
    "line 14: z is missing": (InputError, ACFR + "1,1,1,1,1"),
    "line 14 has more cells": (InputError, ACFR + "1,5,1,5,1,5,1,5,1,5,1,5"),
    "the header must name the column z": (InputError, "roll,pitch,yaw,x,y\n1,1,1,1,1"),
    "the matrix holds 'n/a'": (InputError, rows(T[:2]) + "n/a,0,0,0"),
    "are tabs and spaces mixed": (InputError, "camera_matrix:\n\trows: 3\n  cols: 3"),
    "must be in radians": (InputError, "roll,pitch,yaw,x,y,z\n-90,0,-90,0,0,0"),
    "no solution": (InputError, "roll,pitch,yaw,x,y,z\n"),
    "the other half.*calib_cam_to_cam.txt: No such file": (InputError, "R: 1\nT: 1\ndelta_f: 0"),
    r"no known calibration format has its keys \('name'\)": (InputError, "name: robot"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_file_and_cause(tmp_path, cause):
    kind, text = REFUSALS[cause]
    with pytest.raises(kind, match=f"^{tmp_path}/result: .*{cause}") as refusal:
        load_calibration(saved(tmp_path, text))
    assert refusal.type is kind


def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path):
    random, refused = np.random.RandomState(0), 0
    for text in [*FILES.values(), CAMERA_INFO] * 12:
        start = random.randint(len(text))
        damaged = text[:start] + random.choice(list('[]{}:,\n-"x')) + text[start + random.choice([0, 1, 30, 9999]) :]
        try:
            load_contents(saved(tmp_path, damaged))
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > 100
