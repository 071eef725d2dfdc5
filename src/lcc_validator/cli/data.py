"""The arguments by which every verb names a recording, a part of it and a calibration."""

from __future__ import annotations

import argparse
import math
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from lcc_validator.cli.calibration_flags import add_intrinsics_flags, add_reading_flags
from lcc_validator.cli.flags import add_settings, settings_from
from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.document import full_path
from lcc_validator.io.recording import KINDS, Recording, Selection, open_pooled
from lcc_validator.limits import MOST_FRAMES


def add_data_arguments(parser: argparse.ArgumentParser, *, several: bool = False, settings: tuple = ()) -> None:
    """Add DATA (a list if `several`), its flags, the settings that reading uses and any further `settings`."""
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        nargs="+" if several else None,
        help=KINDS,
    )
    add = parser.add_argument_group("recording").add_argument
    if several:
        add("--pool", action="store_true", help="take several DATA as one rig, not as a batch")
    add("--calibration", metavar="FILE", default="", help="the calibration (default: the recording's own)")
    add("--image-topic", metavar="TOPIC", default="", help="the camera in a bag that has several")
    add("--cloud-topic", metavar="TOPIC", default="", help="the LiDAR in a bag that has several")
    add("--right-image-topic", metavar="TOPIC", default="", help="a stereo pair's other camera (default: by name)")
    add("--start", metavar="S", type=float, default=0.0, help="leave out the first S seconds")
    add("--duration", metavar="S", type=float, default=math.inf, help="use only S seconds")
    add("--every", metavar="N", type=int, default=1, help="use only every Nth pair")
    add_intrinsics_flags(parser)
    add_reading_flags(parser)
    add_settings(parser, {"Pairing", "Image", *settings})


def selection_from(args: argparse.Namespace) -> Selection:
    """What the flags pick from a recording."""
    return Selection(
        image_topic=args.image_topic,
        cloud_topic=args.cloud_topic,
        right_image_topic=args.right_image_topic,
        start_s=args.start,
        duration_s=args.duration,
        every=args.every,
        calibration_file=args.calibration,
        intrinsics_file=str(args.intrinsics or ""),
        camera=args.camera,
        use_file_time_offset=args.time_offset is None,
        camera_info_topic=args.camera_info_topic,
        direction=args.direction,
        camera_frame_is=args.camera_frame_is,
        baseline_in=args.baseline_in,
    )


def frames_from(args: argparse.Namespace) -> int:
    if not 1 <= args.frames <= MOST_FRAMES:
        raise InputError(f"--frames: the number of frames must lie between 1 and {MOST_FRAMES}")
    return int(args.frames)


def named_inputs(args: argparse.Namespace) -> list[Path]:
    """The inputs that are known before a recording is opened."""
    data = args.data if isinstance(args.data, list) else [args.data]
    return [full_path(name) for name in (*data, args.calibration, args.intrinsics, args.image_mask) if name]


@contextmanager
def opened(paths: Sequence[Path], args: argparse.Namespace) -> Iterator[tuple[Recording, Calibration]]:
    """Open a recording, or a pool of them, and its calibration."""
    with open_pooled(paths, settings_from(args), selection_from(args)) as recording:
        calibration = recording.calibration()
        with described(recording):
            yield recording, calibration


@contextmanager
def described(recording: Recording) -> Iterator[None]:
    """Print what was chosen, and afterwards what was noticed and skipped."""
    count, kind = len(recording), "rectified" if recording.rectified else "raw"
    sensors = f"{recording.image_topic} ({kind}) and {recording.cloud_topic}"
    print(f"{recording.path}: {count} pair{'s' * (count != 1)} of {sensors}")
    _print_notes(recording.notes)
    told = len(recording.notes)
    yield
    _print_notes(recording.notes[told:])
    for cause, skipped in recording.skipped.items():
        print(f"skipped {skipped} frame{'s' * (skipped != 1)}: {cause}", file=sys.stderr)


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        print(f"  {note}")
