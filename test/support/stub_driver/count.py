"""Prints, as JSON, what the overlay asks of the stub of CUDA at its first start and for a frame."""

import ctypes
import json
import os
import sys
from dataclasses import replace

import numpy as np

from lcc_validator.compute.gpu import CupyBackend
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.overlay.backend_choice import trial_frames
from lcc_validator.overlay.renderer import Renderer, View
from lcc_validator.settings import Settings

sys.setdlopenflags(os.RTLD_LAZY)  # So the stub needs only the functions that are called.
LIBRARIES = [ctypes.CDLL(name) for name in ("libcuda.so.1", "libcudart.so.11.0", "libnvrtc.so.11.2")]


def counted():
    """The calls since the last time."""
    counts = {}
    for name in ("launches", "compilations", "transfers", "waits", "device_fills"):
        counters = [ctypes.c_int.in_dll(library, name) for library in LIBRARIES]
        counts[name] = sum(counter.value for counter in counters)
        for counter in counters:
            counter.value = 0
    return counts


def second_rendering(frame, view):
    renderer.render(frame, replace(view))
    compilations = counted()["compilations"]
    renderer.render(frame, replace(view))
    return {**counted(), "compilations_before": compilations}


renderer = Renderer(CupyBackend())
for trial in trial_frames():
    renderer.render(*trial)
results = {"start": counted()}

# Velodyne's driver packs its points like this.
points = np.ones(120_000, [("xyz", "f4", 3), ("intensity", "f4"), ("ring", "u2"), ("time", "f4")])
points["time"] = np.linspace(0, 0.1, len(points))
scene = Frame(np.zeros((375, 1242, 3), np.uint8), Cloud(points["xyz"], points["intensity"], time_s=points["time"]))
pinhole, fisheye = (
    Calibration(Camera(700.0, 700.0, 620.0, 187.0, 0.0, make_lens(model, (0.01, 0.001, 0.001, 0.001))), np.eye(4))
    for model in ("plumb_bob", "equidistant")
)
results["default"] = second_rendering(scene, View(pinhole, Settings()))
options = Settings(color_by="intensity", remove_hidden_points=True, show_edge_overlay=True, correct_motion=True)
moving = replace(scene, twist=Twist(np.ones(3), np.ones(3)))
results["every option"] = second_rendering(moving, View(fisheye, options, np.ones((375, 1242), bool)))
json.dump(results, sys.stdout)
