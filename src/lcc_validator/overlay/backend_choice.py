"""Choosing the back end. A GPU is trusted only after it has reproduced NumPy on a small frame."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Callable, Iterator

import cv2
import numpy as np

from lcc_validator.compute.backend import Backend
from lcc_validator.compute.cpu import NumpyBackend
from lcc_validator.compute.gpu import CupyBackend
from lcc_validator.errors import brief
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.geometry.pose import T_BODY_OPTICAL
from lcc_validator.overlay.renderer import Renderer, Rendering, View
from lcc_validator.settings import Settings

# A GPU rounds float32 differently, which moves the odd point across a pixel's border or a colour's.
MAX_CUE_DIFFERENCE = 0.005
MAX_PIXELS_DIFFERENT = 0.005


def choose_backend(wanted: str, say: Callable[[str], None] = lambda _: None) -> tuple[Backend, str]:
    """The back end for `auto`, `cupy` or `numpy`, and a sentence that says why. `say` hears of compiling."""
    gpu, reason = find_gpu(wanted)
    if gpu is None:
        return NumpyBackend(), reason
    say(compiling(gpu))
    fault = trial_fault(gpu)
    return (NumpyBackend(), f"using NumPy: {fault}") if fault else (gpu, f"using CuPy on {gpu.card}")


def find_gpu(wanted: str) -> tuple[CupyBackend | None, str]:
    """A GPU that has yet to pass its trial, or why NumPy is used. It compiles nothing."""
    if wanted == "numpy":
        return None, "using NumPy"
    try:
        return CupyBackend(), ""
    except Exception as error:  # CuPy, its compiler and the driver each have their own kinds.
        return None, f"using NumPy: {_cannot_run(error)}"


def compiling(gpu: CupyBackend) -> str:
    return f"compiling for {gpu.card}, which takes a while the first time"


def trial_fault(gpu: Backend) -> str | None:
    """Why this GPU cannot be used, or None."""
    on_gpu, on_cpu = Renderer(gpu), Renderer(NumpyBackend())
    try:
        faults = (disagreement(on_gpu.render(*trial), on_cpu.render(*trial)) for trial in trial_frames())
        return next(filter(None, faults), None)
    except Exception as error:
        return _cannot_run(error)


def _cannot_run(error: Exception) -> str:
    return f"CuPy cannot run here ({brief(error)})"


def disagreement(result: Rendering, reference: Rendering) -> str | None:
    """How a GPU's rendering differs from NumPy's beyond rounding, or None."""
    for name, expected in asdict(reference.cues).items():
        value = getattr(result.cues, name)
        if not abs(value - expected) <= MAX_CUE_DIFFERENCE * max(abs(expected), 1):
            return f"the GPU gives {name} = {value:.4g} where NumPy gives {expected:.4g}"
    assert result.picture is not None and reference.picture is not None
    share = (result.picture != reference.picture).any(axis=2).mean()
    return f"the GPU draws {share:.1%} of the pixels differently" if share > MAX_PIXELS_DIFFERENT else None


def trial_frames() -> Iterator[tuple[Frame, View]]:
    """Between them these run every kernel, and compile all that does not depend on the lens."""
    frame, mask = _trial_frame(), np.tri(240, 320, 250, bool)
    pinhole, fisheye = (
        Calibration(
            Camera(170.0, 171.0, 160.0, 120.0, 0.1, make_lens(model, (-0.1, 0.02, 0.001, -0.002))), T_BODY_OPTICAL.T
        )
        for model in ("plumb_bob", "equidistant")
    )
    yield frame, View(pinhole, Settings())
    layers = Settings(color_by="intensity", remove_hidden_points=True, show_edge_overlay=True)
    yield replace(frame, twist=Twist(np.array([5.0, 0, 0]), np.array([0, 0, 0.3]))), View(fisheye, layers, mask)


def _trial_frame() -> Frame:
    """Coloured blobs, and points all around in a packed, unaligned layout with some missing returns."""
    random = np.random.default_rng(0)
    image = cv2.resize(random.integers(0, 256, (12, 16, 3), np.uint8), (320, 240), interpolation=cv2.INTER_CUBIC)
    image[60:150, 90:200] = 40
    points = np.zeros(20_000, [("tag", "u1"), ("xyz", "f4", 3), ("intensity", "f4")])
    points["xyz"] = random.normal(0, 10, (len(points), 3))
    points["xyz"][::50] = np.nan
    points["intensity"] = random.integers(0, 2000, len(points))
    return Frame(image, Cloud(points["xyz"], points["intensity"]))
