"""What the verbs that read calibration files share."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_intrinsics_flags(parser: argparse.ArgumentParser) -> None:
    """Offer `--intrinsics` and `--camera`."""
    parser.add_argument(
        "--intrinsics",
        type=Path,
        metavar="FILE",
        help="take the camera from this file (camera_info or Kalibr YAML, or any calibration file)",
    )
    parser.add_argument(
        "--camera",
        default="",
        metavar="NAME",
        help="which camera of a file with several: KITTI's 0 to 3 (default: 2), or Kalibr's name or topic",
    )
