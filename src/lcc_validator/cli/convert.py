"""`lcc convert`: any tool's calibration in the form that another program takes."""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from lcc_validator.cli.calibration_flags import add_intrinsics_flags, add_reading_flags
from lcc_validator.cli.convert_robot import mended
from lcc_validator.cli.flags import add_force
from lcc_validator.cli.link_text import add_joint_flag
from lcc_validator.cli.robot_flags import add_topic_flags, one_in_bag, one_in_file
from lcc_validator.errors import InputError, blaming
from lcc_validator.geometry.pose import T_BODY_OPTICAL, from_quaternion, inverted
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.calibrations import export
from lcc_validator.io.calibrations.loader import extrinsic_of, intrinsics_of, load_contents, load_intrinsics
from lcc_validator.io.calibrations.records import Contents
from lcc_validator.io.document import numbers
from lcc_validator.io.output_kinds import HASH_COMMENT, XML_COMMENT, Seal
from lcc_validator.io.outputs import UNMARKED, write_file
from lcc_validator.io.robot import is_bag

_JOINT_WRITERS = {
    "static_transform_publisher": export.static_transform_publisher,
    "ros2_static_transform_publisher": export.static_transform_publisher_ros2,
    "urdf": export.urdf,
}
_TARGETS = ("lcc", "camera_info", "fast_livo2", *_JOINT_WRITERS, "robot")
_WITH_TIME_OFFSET = ("lcc", "fast_livo2")
_SHORT_NAMES = {"tf": "static_transform_publisher", "ros2_tf": "ros2_static_transform_publisher"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a calibration file of any supported tool, a URDF or a bag")
    parser.add_argument(
        "--to",
        required=True,
        type=_target,
        choices=_TARGETS,
        metavar="FORMAT",
        help=f"{', '.join(_TARGETS)} (a mended copy of --robot); tf and ros2_tf are short for the two commands",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here (default: standard output)")
    add_force(parser)
    add_intrinsics_flags(parser)
    add_reading_flags(parser)
    parser.add_argument("--image-size", type=_size, metavar="WIDTHxHEIGHT", help="for files that do not record it")
    parser.add_argument("--camera-name", default="camera", metavar="NAME", help="in camera_info (default: camera)")
    frames = parser.add_argument_group("frames, for static_transform_publisher and urdf")
    frames.add_argument("--lidar-frame", metavar="NAME", help="(default: lidar)")
    end = frames.add_mutually_exclusive_group()
    end.add_argument("--camera-frame", metavar="NAME", help="the optical frame (default: camera_optical_frame)")
    end.add_argument(
        "--camera-link",
        nargs="?",
        const="camera_link",
        metavar="NAME",
        help="end at the camera's body frame (default name: camera_link), if its driver publishes the optical one",
    )
    frames.add_argument(
        "--optical-pose",
        metavar="'X Y Z QX QY QZ QW'",
        help="the optical frame's pose in the camera link, as tf_echo prints it (default: the change of axes alone)",
    )
    frames.add_argument("--parent", choices=("lidar", "camera"), default="lidar", help="(default: lidar)")
    own = parser.add_argument_group("your own frames, in the place of a new link from LiDAR to camera")
    own.add_argument("--robot", type=Path, metavar="URDF_OR_BAG", help="give the new value of a link that this has")
    add_joint_flag(own)
    add_topic_flags(own)


def run(args: argparse.Namespace) -> int:
    contents = _sized(_source(args), args.image_size)
    if args.robot:
        content, said, robot_files = mended(extrinsic_of(contents), args, _JOINT_WRITERS.get(args.to))
    elif args.to == "robot" or args.joint:
        raise InputError("--to robot and --joint go with --robot")
    else:
        text, said = _converted(contents, args)
        content, robot_files = text.encode(), ()
    inputs = [*contents.files, *robot_files]
    if not args.output:
        print(content.decode(errors="replace"), end="")
    elif args.to == "robot":  # A copy that is byte for byte has no room for a seal.
        write_file(args.output, content, UNMARKED, inputs, force=args.force)
    else:
        seal = Seal(f"lcc convert to {args.to}", XML_COMMENT if args.to == "urdf" else HASH_COMMENT)
        write_file(args.output, seal.on(content), seal.kind, inputs, force=args.force)
    print(f"Read {contents.remark}.\nWrote {said}.", file=sys.stderr)
    if contents.time_offset_s:
        fate = "kept" if args.to in _WITH_TIME_OFFSET else "left out, as this format has no place for one"
        print(f"The time offset of {contents.time_offset_s:+g} s is {fate}.", file=sys.stderr)
    return 0


def _source(args: argparse.Namespace) -> Contents:
    """Where the source names the frames, they become the defaults for the output."""
    if is_bag(args.file):
        contents, chain, _ = one_in_bag(args.file, args)
        contents = replace(contents, intrinsics=load_intrinsics(args.intrinsics)) if args.intrinsics else contents
    else:
        contents = load_contents(args.file, intrinsics=args.intrinsics, camera=args.camera, direction=args.direction)
        if not contents.links:
            return contents
        contents, chain, _ = one_in_file(contents, args)
    args.lidar_frame, args.camera_frame = args.lidar_frame or chain.lidar_frame, args.camera_frame or chain.camera_frame
    return contents


def _converted(contents: Contents, args: argparse.Namespace) -> tuple[str, str]:
    """The text to write, and what it holds."""
    if args.to == "camera_info":
        return export.camera_info(intrinsics_of(contents), args.camera_name), "the camera alone, with no extrinsic"
    T_camera_lidar = extrinsic_of(contents)
    if args.to == "lcc":
        calibration = intrinsics_of(contents).with_extrinsic(T_camera_lidar, contents.time_offset_s)
        return calibration_text(calibration), "E_0, from LiDAR to camera"
    if args.to == "fast_livo2":
        camera = contents.intrinsics.camera if contents.intrinsics else None
        return export.fast_livo2(T_camera_lidar, camera, contents.time_offset_s), "Rcl and Pcl, from LiDAR to camera"
    joint = _joint(T_camera_lidar, args)
    said = f"the pose of {joint.child} (child) in {joint.parent} (parent)"
    if args.camera_link and not args.optical_pose:
        said += f", taking the optical frame to lie at the origin of {args.camera_link} (else give --optical-pose)"
    return _JOINT_WRITERS[args.to](joint), said


def _joint(T_camera_lidar: np.ndarray, args: argparse.Namespace) -> export.Joint:
    lidar = "lidar" if args.lidar_frame is None else args.lidar_frame
    if args.camera_link:
        T_link_lidar = _optical_pose(args.optical_pose) @ T_camera_lidar
        joint = export.Joint(lidar, args.camera_link, inverted(T_link_lidar))
    elif args.optical_pose:
        raise InputError("--optical-pose goes with --camera-link")
    else:
        joint = export.Joint(lidar, args.camera_frame or "camera_optical_frame", inverted(T_camera_lidar))
    return joint if args.parent == "lidar" else joint.reversed()


def _optical_pose(text: str | None) -> np.ndarray:
    if not text:
        return T_BODY_OPTICAL
    values = numbers(text, "--optical-pose", 7)
    with blaming("--optical-pose"):
        return from_quaternion(values[3:], values[:3])


def _sized(contents: Contents, size: tuple[int, int] | None) -> Contents:
    if size is None or contents.intrinsics is None:
        return contents
    camera = contents.intrinsics.camera
    with blaming("--image-size"):
        camera = camera.fitted_to(size) if camera.size else replace(camera, size=size)
    return replace(contents, intrinsics=replace(contents.intrinsics, camera=camera))


def _target(text: str) -> str:
    name = text.lower().replace("-", "_")
    return _SHORT_NAMES.get(name, name)


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is no size like 1920x1080")
    return int(match[1]), int(match[2])
