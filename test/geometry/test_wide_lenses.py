"""The wide lenses, from each tool's file, against the formulas as they are published."""

import json

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.io.calibration_file import read_calibration, write_calibration
from lcc_validator.io.calibrations.loader import load_intrinsics

KALIBR = (
    "cam0: {{camera_model: {}, intrinsics: {}, distortion_model: {}, distortion_coeffs: {}, resolution: [1400, 1400]}}"
)
RADTAN = [0.0168, 1.655, 0.0004, -0.0007]
CAMODOCAL = """model_type: MEI
mirror_parameters: {xi: 2.21}
distortion_parameters: {k1: 0.0168, k2: 1.655, p1: 0.0004, p2: -0.0007}
projection_parameters: {gamma1: 1336.3, gamma2: 1335.8, u0: 716.9, v0: 705.8}
"""


def unified(x, y, z, xi=2.21):
    k1, k2, p1, p2 = RADTAN
    mx, my = x / (z + xi), y / (z + xi)
    r2 = mx**2 + my**2
    dx = mx * (k1 * r2 + k2 * r2**2) + 2 * p1 * mx * my + p2 * (r2 + 2 * mx**2)
    dy = my * (k1 * r2 + k2 * r2**2) + 2 * p2 * mx * my + p1 * (r2 + 2 * my**2)
    return 1336.3 * (mx + dx) + 716.9, 1335.8 * (my + dy) + 705.8, z > -1 / xi


def double_sphere(x, y, z, xi=-0.2, alpha=0.59):
    below = alpha * np.sqrt(x**2 + y**2 + (xi + z) ** 2) + (1 - alpha) * (xi + z)
    unfolded = (xi + z) / np.sqrt(x**2 + y**2 + (xi + z) ** 2) > -(1 - alpha) / alpha
    return 310 * x / below + 700, 311 * y / below + 690, unfolded


def extended_unified(x, y, z, alpha=0.62, beta=1.05):
    d = np.sqrt(beta * (x**2 + y**2) + z**2)
    below = alpha * d + (1 - alpha) * z
    return 380 * x / below + 700, 381 * y / below + 690, z > -d * (1 - alpha) / alpha


def equirectangular(x, y, z):
    return 1920 * (0.5 + np.arctan2(x, z) / (2 * np.pi)), 960 * (0.5 + np.arcsin(y) / np.pi), z > -2


def koide(model, intrinsics, distortion):
    return json.dumps({"camera": {"camera_model": model, "intrinsics": intrinsics, "distortion_coeffs": distortion}})


FILES = [
    (CAMODOCAL, unified),
    (KALIBR.format("omni", [2.21, 1336.3, 1335.8, 716.9, 705.8], "radtan", RADTAN), unified),
    (koide("omnidir", [1336.3, 1335.8, 716.9, 705.8, 2.21], RADTAN), unified),
    (KALIBR.format("ds", [-0.2, 0.59, 310, 311, 700, 690], "none", []), double_sphere),
    (KALIBR.format("eucm", [0.62, 1.05, 380, 381, 700, 690], "none", []), extended_unified),
    (koide("equirectangular", [1920, 960], []), equirectangular),
]


@pytest.mark.parametrize(("text", "formula"), FILES, ids=range(len(FILES)))
def test_a_lens_agrees_with_its_formula_stops_where_it_folds_and_is_stored_whole(tmp_path, text, formula):
    (tmp_path / "camera.yaml").write_text(text)
    intrinsics = load_intrinsics(tmp_path / "camera.yaml")
    write_calibration(tmp_path / "ours.yaml", intrinsics.with_extrinsic(np.eye(4)))
    rays = np.random.default_rng(0).normal(size=(3, 5000))
    rays /= np.linalg.norm(rays, axis=0)
    true_u, true_v, holds = formula(*rays)
    for camera in (intrinsics.camera, read_calibration(tmp_path / "ours.yaml").camera):
        u, v, seen = camera.project(np, *(7 * rays).astype(np.float32))
        assert np.hypot(u - true_u, v - true_v)[seen].max() < 0.01
        assert not (seen & ~holds).any() and np.count_nonzero(holds & ~seen) < 5
        inside = seen & (rays[2] > -0.3)
        assert np.abs(camera.rays(true_u[inside], true_v[inside]).T - rays[:, inside]).max() < 1e-4


@pytest.mark.parametrize(
    ("model", "terms"),
    [("unified", [1, 2]), ("double_sphere", [0, 1.2]), ("extended_unified", [0.5, 0]), ("equirectangular", [1])],
)
def test_impossible_coefficients_are_refused(model, terms):
    with pytest.raises(InputError, match=f"the {model} model"):
        make_lens(model, terms)
