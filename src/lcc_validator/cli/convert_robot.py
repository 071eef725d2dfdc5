"""`lcc convert --robot`: an extrinsic as the new value of a link that the robot has."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Callable

import numpy as np

from lcc_validator.cli.robot_flags import one_in_bag, one_in_file
from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import inverted
from lcc_validator.io.calibrations import export
from lcc_validator.io.calibrations.frame_files.sensor_frames import camera_frames
from lcc_validator.io.calibrations.frame_files.urdf import joint_text
from lcc_validator.io.calibrations.loader import extrinsic_of, load_contents
from lcc_validator.io.calibrations.mounts import Mounts
from lcc_validator.io.robot import Mounted, frame_file_at, is_bag, recorded_frames


def mended(
    T_camera_lidar: np.ndarray, args: argparse.Namespace, writer: Callable[[export.Joint], str] | None
) -> tuple[bytes, str, tuple[Path, ...]]:
    """What to write, what that holds, and the files that were read for it. Without a writer it is the whole robot."""
    if args.camera_link or args.optical_pose or args.parent != "lidar" or not (writer or args.to == "robot"):
        raise InputError("--robot says which link is meant, and goes with --to robot, urdf, tf or ros2_tf alone")
    (contents, chain, _), mounts = _robot(args)
    mounts.refuse_unknown_joints([chain])
    mounts.move(chain, mounts.of_camera(chain), inverted(extrinsic_of(contents)) @ T_camera_lidar)
    (link,) = mounts.changed
    said = f"the new pose of {link.child} (child) in {link.parent} (parent)"
    if writer is None:
        return mounts.file_content(), f"a copy of {args.robot} with {said}", contents.files
    joint = export.Joint(link.parent, link.child, link.T_parent_child)
    text = joint_text(link.name, link.parent, link.child, link.T_parent_child) if args.to == "urdf" else writer(joint)
    return text.encode(), said, contents.files


def _robot(args: argparse.Namespace) -> tuple[Mounted, Mounts]:
    if is_bag(args.robot):
        if args.to == "robot":
            raise InputError("a bag cannot be mended; give --robot the URDF, or ask for the link with --to tf")
        mounts = Mounts(None, recorded_frames(args.robot), args.joint)
        return one_in_bag(args.robot, args), mounts
    contents, file = load_contents(args.robot), frame_file_at(args.robot)
    if file is None or contents.links is None:
        raise InputError(f"--robot {args.robot} holds no frames; it is a URDF, a launch file, Autoware's or a bag")
    file = file.written_as(args.output) if args.output else file
    return one_in_file(contents, args), Mounts(file, camera_frames(contents.links), args.joint)
