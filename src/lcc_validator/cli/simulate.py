"""`lcc simulate`: a recording whose calibration is known exactly."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from lcc_validator.cli.bag import save_bag, with_progress
from lcc_validator.cli.flags import add_force
from lcc_validator.errors import InputError
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.sim.rig import CHOICES, Rig

_MAX_DURATION_S = 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("output", metavar="OUTPUT", type=Path, help="NAME.bag, with its calibration in NAME.yaml, or a new folder")
    for name, choices in CHOICES.items():
        add(f"--{name}", choices=choices, default=getattr(Rig, name), help="(default: %(default)s)")
    add("--frames", metavar="N", type=int, default=40, help="how many (default: %(default)s)")
    add("--period", metavar="S", type=float, default=0.1, help="seconds between frames (default: %(default)s)")
    add("--seed", metavar="N", type=int, default=Rig.seed, help="picks the scenery, the mounting and the noise")
    add("--size", metavar="WxH", type=_size, default=Rig.size, help="of the image (default: {}x{})".format(*Rig.size))
    add("--time-offset", metavar="S", type=float, default=0.0, help="expose images S seconds after their stamps")
    add("--baseline", metavar="M", type=float, default=0.0, help="add a camera M metres to the right")
    add("--no-odometry", action="store_true", help="leave /odom and /tf out of a bag")
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    if not (args.frames >= 1 and args.period >= 0.1 and args.frames * args.period <= _MAX_DURATION_S):
        raise InputError(f"--frames must be 1 or more and --period 0.1 or more, for at most {_MAX_DURATION_S} s in all")
    kinds = {name: getattr(args, name) for name in CHOICES}
    rig = Rig(**kinds, seed=args.seed, size=args.size, time_offset_s=args.time_offset, baseline_m=args.baseline)
    frames = with_progress(rig.frames(args.frames, args.period), args.frames)
    stereo = (rig.right_camera, rig.T_right_left) if rig.baseline_m else None
    if args.output.suffix == ".bag":
        trajectory = None if args.no_odometry else rig.trajectory((args.frames - 1) * args.period)
        save_bag(args.output, frames, rig.calibration, force=args.force, trajectory=trajectory, stereo=stereo)
    else:
        count = write_folder(args.output, frames, rig.calibration, stereo=stereo)
        print(f"{args.output}: {count} frames, with their calibration in calibration.yaml")
    return 0


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 960x540")
    return int(match[1]), int(match[2])
