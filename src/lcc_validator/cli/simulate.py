"""`lcc simulate`: a recording whose calibration is known exactly."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from tqdm import tqdm

from lcc_validator.cli.bag import save_bag, with_progress
from lcc_validator.cli.flags import add_force
from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.bag_writer import CLOUD_TOPIC, image_topic_of, write_rig_bag
from lcc_validator.io.calibrations.frame_files.urdf import robot_text
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.io.output_kinds import XML_COMMENT, Seal
from lcc_validator.io.outputs import UNMARKED, Outputs
from lcc_validator.sim.faults import backwards, with_lens_error
from lcc_validator.sim.lidars import INSTANTS_S
from lcc_validator.sim.rig import CHOICES, Rig
from lcc_validator.sim.robot import Robot, optical_frame

_MAX_DURATION_S = 3600
_URDF_SEAL = Seal("lcc simulate", XML_COMMENT)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("output", metavar="OUTPUT", type=Path, help="NAME.bag, with its calibration in NAME.yaml, or a new folder")
    for name, choices in CHOICES.items():
        add(f"--{name.replace('_', '-')}", choices=choices, default=getattr(Rig, name), help="(default: %(default)s)")
    add("--frames", metavar="N", type=int, default=40, help="how many (default: %(default)s)")
    add("--period", metavar="S", type=float, default=0.1, help="seconds between frames (default: %(default)s)")
    add("--seed", metavar="N", type=int, default=Rig.seed, help="picks the scenery, the mounting and the noise")
    add("--size", metavar="WxH", type=_size, default=Rig.size, help="of the image (default: {}x{})".format(*Rig.size))
    add("--baseline", metavar="M", type=float, default=0.0, help="add a camera M metres to the right")
    add("--cameras", metavar="N", type=int, default=1, help="put N around the LiDAR; their frames go to NAME.urdf")
    add("--traffic", metavar="N", type=int, default=0, help="add N moving vehicles to the street")
    add_force(parser)
    _add_rig_faults(parser)
    _add_lens_errors(parser)


def _add_rig_faults(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("faults of the rig").add_argument
    add("--time-offset", metavar="S", type=float, default=0.0, help="expose images S seconds after their stamps")
    add("--deskewed", choices=tuple(INSTANTS_S), default="", help="move all points to this instant of their sweep")
    add("--no-point-times", action="store_true", help="leave the time field out of the clouds")
    add("--readout", metavar="S", type=float, default=0.0, help="a rolling shutter that takes S seconds")
    add("--knock-at", metavar="S", type=float, help="knock the camera S seconds after the first frame")
    add(
        "--knock",
        metavar=("ROLL", "PITCH", "YAW", "X", "Y", "Z"),
        nargs=6,
        type=float,
        default=Rig.knock,
        help="how far off the calibration is from then on, in degrees and metres",
    )
    add("--knocked", metavar="NAME", default="front", help="of several cameras, the one that is knocked, or lidar")
    add("--odometry", choices=("true", "backwards", "none"), default="true", help="in a bag (default: %(default)s)")
    add("--no-odometry", dest="odometry", action="store_const", const="none", help="the same as --odometry none")


def _add_lens_errors(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("errors of the calibration that is written").add_argument
    add("--focal-error", metavar="SHARE", type=float, default=0.0, help="0.03 makes fx and fy 3 %% too long")
    add("--fy-error", metavar="SHARE", type=float, default=0.0, help="the same for fy alone")
    add("--principal-point-error", metavar=("DX", "DY"), nargs=2, type=float, default=(0.0, 0.0), help="in pixels")
    add("--distortion-error", metavar="K1", type=float, default=0.0, help="added to k1")


def run(args: argparse.Namespace) -> int:
    if not (args.frames >= 1 and args.period >= 0.1 and args.frames * args.period <= _MAX_DURATION_S):
        raise InputError(f"--frames must be 1 or more and --period 0.1 or more, for at most {_MAX_DURATION_S} s in all")
    rig = _rig(args)
    calibration = _calibration(rig, args)
    if args.cameras != 1:
        _save_robot(Robot(rig, args.cameras, args.knocked), calibration.camera, args)
        return 0
    if args.knocked != Robot.knocked:
        raise InputError("--knocked goes with --cameras")
    frames = with_progress(rig.frames(args.frames, args.period), args.frames)
    stereo = (rig.right_camera, rig.T_right_left) if rig.baseline_m else None
    if args.output.suffix == ".bag":
        save_bag(args.output, frames, calibration, force=args.force, trajectory=_odometry(rig, args), stereo=stereo)
    else:
        count = write_folder(args.output, frames, calibration, stereo=stereo)
        print(f"{args.output}: {count} frames, with their calibration in calibration.yaml")
    return 0


def _save_robot(robot: Robot, camera: Camera, args: argparse.Namespace) -> None:
    if args.output.suffix != ".bag":
        raise InputError(f"{args.output}: several cameras are written only as a bag, whose name ends in .bag")
    beside, cameras = args.output.with_suffix(".urdf"), {name: (optical_frame(name), camera) for name in robot.cameras}
    with Outputs(force=args.force, make_folders=False) as outputs:
        outputs.claim(args.output, UNMARKED)
        outputs.claim(beside, _URDF_SEAL.kind)
        outputs.write(beside, _URDF_SEAL.on(robot_text("simulated", robot.links).encode()))
        frames = tqdm(
            robot.frames(args.frames, args.period), total=args.frames, unit="frame", disable=None, leave=False
        )
        with outputs.scratch_for(args.output) as scratch:
            write_rig_bag(scratch, frames, cameras, robot.links, _odometry(robot.rig, args))
    print(f"{args.output}: {args.frames} frames on {', '.join(map(image_topic_of, cameras))} and {CLOUD_TOPIC}")
    print(f"{beside}: its frames")


def _rig(args: argparse.Namespace) -> Rig:
    return Rig(
        **{name: getattr(args, name) for name in CHOICES},
        seed=args.seed,
        size=args.size,
        baseline_m=args.baseline,
        traffic=args.traffic,
        time_offset_s=args.time_offset,
        deskewed=args.deskewed,
        point_times=not args.no_point_times,
        readout_s=args.readout,
        knock_at_s=args.knock_at,
        knock=tuple(args.knock),
    )


def _calibration(rig: Rig, args: argparse.Namespace) -> Calibration:
    return with_lens_error(
        rig.calibration,
        focal=args.focal_error,
        fy=args.fy_error,
        principal_point_px=args.principal_point_error,
        distortion=args.distortion_error,
    )


def _odometry(rig: Rig, args: argparse.Namespace) -> Trajectory | None:
    if args.odometry == "none":
        return None
    true = rig.trajectory((args.frames - 1) * args.period)
    return backwards(true) if args.odometry == "backwards" else true


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 960x540")
    return int(match[1]), int(match[2])
