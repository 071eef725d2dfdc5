"""Tells whether a LiDAR-camera calibration is right."""

from __future__ import annotations

import importlib
from typing import Any

__version__ = "0.5.0"

# Each name is imported when it is first used, so that `lcc --help` and the node's build need no NumPy.
_EXPORTS = {
    "check": "api",
    "check_frames": "api",
    "refine": "api",
    "refine_frames": "api",
    "pose_from_pairs": "alignment.point_pairs",
    "Refinement": "verdict.refinement",
    "Result": "verdict.result",
    "score_curves": "alignment.estimate",
    "Extraction": "alignment.features",
    "Cloud": "frames.records",
    "Frame": "frames.records",
    "Twist": "frames.motion",
    "Calibration": "geometry.camera",
    "read_calibration": "io.calibration_file",
    "write_calibration": "io.calibration_file",
    "Selection": "io.recording",
    "Settings": "settings",
    "InputError": "errors",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
