"""Choosing the back end. A GPU is trusted only after it has reproduced NumPy on a small frame."""

from __future__ import annotations

import timeit
from dataclasses import asdict, replace
from typing import Iterator

import cv2
import numpy as np

from lcc_validator.compute.backend import Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.compute.gpu import CupyBackend
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import T_BODY_OPTICAL
from lcc_validator.overlay.renderer import Renderer, Rendering, View
from lcc_validator.settings import Settings

# A GPU rounds float32 differently, which moves the odd point across a pixel's border or a colour's.
MAX_CUE_DIFFERENCE = 0.005
MAX_PIXELS_DIFFERENT = 0.005


def choose_backend(wanted: str) -> tuple[Backend, str]:
    """The back end for `auto`, `cupy` or `numpy`, and a sentence that says why."""
    if wanted == "numpy":
        return NumpyBackend(), "using NumPy"
    try:
        gpu = CupyBackend()
        fault = _first_disagreement(gpu)
    except Exception as error:  # CuPy, its compiler and the driver each have their own kinds.
        fault = f"CuPy cannot run here ({brief(error)})"
    return (NumpyBackend(), f"using NumPy: {fault}") if fault else (gpu, f"using CuPy on {gpu.card}")


def brief(error: Exception) -> str:
    """An exception in one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def best_time_ms(renderer: Renderer, frame: Frame, view: View) -> float:
    """The quickest of a few renderings, none from the cache. The first also compiles what the lens needs."""
    return 1e3 * min(timeit.repeat(lambda: renderer.render(frame, replace(view)), number=1, repeat=4))


def disagreement(result: Rendering, reference: Rendering) -> str | None:
    """How a GPU's rendering differs from NumPy's beyond rounding, or None."""
    for name, expected in asdict(reference.cues).items():
        value = getattr(result.cues, name)
        if not abs(value - expected) <= MAX_CUE_DIFFERENCE * max(abs(expected), 1):
            return f"the GPU gives {name} = {value:.4g} where NumPy gives {expected:.4g}"
    assert result.picture is not None and reference.picture is not None
    share = (result.picture != reference.picture).any(axis=2).mean()
    return f"the GPU draws {share:.1%} of the pixels differently" if share > MAX_PIXELS_DIFFERENT else None


def _first_disagreement(gpu: Backend) -> str | None:
    on_gpu, on_cpu, frame = Renderer(gpu), Renderer(NumpyBackend()), _trial_frame()
    faults = (disagreement(on_gpu.render(frame, view), on_cpu.render(frame, view)) for view in _trial_views())
    return next(filter(None, faults), None)


def _trial_frame() -> Frame:
    """Coloured blobs, and points all around in a packed, unaligned layout with some missing returns."""
    random = np.random.default_rng(0)
    image = cv2.resize(random.integers(0, 256, (12, 16, 3), np.uint8), (320, 240), interpolation=cv2.INTER_CUBIC)
    image[60:150, 90:200] = 40
    points = np.zeros(20_000, [("tag", "u1"), ("xyz", "f4", 3), ("intensity", "u2")])
    points["xyz"] = random.normal(0, 10, (len(points), 3))
    points["xyz"][::50] = np.nan
    points["intensity"] = random.integers(0, 2000, len(points))
    return Frame(image, Cloud(points["xyz"], points["intensity"]))


def _trial_views() -> Iterator[View]:
    """Between them these run every kernel and both lens formulas."""
    layers = replace(Settings(), color_by="intensity", remove_hidden_points=True, show_edge_overlay=True)
    for model, settings in (("plumb_bob", Settings()), ("equidistant", layers)):
        camera = Camera(170.0, 171.0, 160.0, 120.0, 0.1, make_lens(model, (-0.1, 0.02, 0.001, -0.002)))
        yield View(Calibration(camera, T_BODY_OPTICAL.T), settings)
