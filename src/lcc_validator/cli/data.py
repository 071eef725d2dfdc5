"""The arguments by which every verb names a recording, a part of it and a calibration."""

from __future__ import annotations

import argparse
import math
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from lcc_validator.cli.flags import add_settings, settings_from
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.recording import Recording, Selection, open_recording


def add_data_arguments(parser: argparse.ArgumentParser, *, several: bool = False, settings: tuple = ()) -> None:
    """Add DATA (a list if `several`), its flags, the settings that reading uses and any further `settings`."""
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        nargs="+" if several else None,
        help="a ROS 1 or ROS 2 bag, a KITTI drive, or a folder with images/ and clouds/",
    )
    add = parser.add_argument_group("recording").add_argument
    add("--calibration", metavar="FILE", default="", help="the calibration (default: the recording's own)")
    add("--image-topic", metavar="TOPIC", default="", help="the camera in a bag that has several")
    add("--cloud-topic", metavar="TOPIC", default="", help="the LiDAR in a bag that has several")
    add("--start", metavar="S", type=float, default=0.0, help="leave out the first S seconds")
    add("--duration", metavar="S", type=float, default=math.inf, help="use only S seconds")
    add("--every", metavar="N", type=int, default=1, help="use only every Nth pair")
    add_settings(parser, {"Pairing", "Image", *settings})


def selection_from(args: argparse.Namespace) -> Selection:
    """What the flags pick from a recording."""
    return Selection(args.image_topic, args.cloud_topic, args.start, args.duration, args.every, args.calibration)


@contextmanager
def opened(path: Path, args: argparse.Namespace) -> Iterator[tuple[Recording, Calibration]]:
    """Open a recording and its calibration. Says on stderr what was chosen, and afterwards what was skipped."""
    with open_recording(path, settings_from(args), selection_from(args)) as recording:
        calibration = recording.calibration()
        kind = "rectified" if recording.rectified else "raw"
        _say(f"{path}: {len(recording)} pairs of {recording.image_topic} ({kind}) and {recording.cloud_topic}")
        for note in recording.notes:
            _say(f"  {note}")
        yield recording, calibration
        for cause, count in recording.skipped.items():
            _say(f"skipped {count} of {len(recording)} pairs: {cause}")


def _say(line: str) -> None:
    print(line, file=sys.stderr)
