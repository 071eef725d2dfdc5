"""Tiny hand-made frames whose right answers can be worked out on paper."""

from dataclasses import replace

import numpy as np

from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.overlay.renderer import View
from lcc_validator.settings import Settings

BARE = replace(Settings(), show_statistics=False, show_depth_colorbar=False)


def camera(model="plumb_bob", terms=(), focal=600.0, size=(1280, 960), skew=0.0):
    return Camera(focal, focal, size[0] / 2, size[1] / 2, skew, make_lens(model, terms), size)


def view(lens=None, pose=None, mask=None, **changes):
    """With no pose, points are given in the optical frame."""
    return View(Calibration(lens or camera(), np.eye(4) if pose is None else pose), replace(BARE, **changes), mask)


def frame(points, intensity=None, image=None):
    cloud = Cloud(np.array(points, np.float32).reshape(-1, 3), None if intensity is None else np.array(intensity))
    return Frame(np.zeros((960, 1280, 3), np.uint8) if image is None else image, cloud)


def off_axis(*angles_deg, range_m=10.0):
    angles = np.radians(angles_deg)
    return range_m * np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
