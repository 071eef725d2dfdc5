"""How `lcc convert` and `lcc diff` pick a camera and a LiDAR from a bag or from a file of frames."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Mapping

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.calibrations.frame_files.sensor_frames import chain_in
from lcc_validator.io.calibrations.records import Contents
from lcc_validator.io.recordings.base import Selection
from lcc_validator.io.robot import Mounted, mounted_in_bag, mounted_in_file


def add_topic_flags(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--image-topic", metavar="TOPIC", default="", help="the camera in a bag that has several")
    parser.add_argument("--cloud-topic", metavar="TOPIC", default="", help="the LiDAR in a bag that has several")


def all_in_bag(path: Path, args: argparse.Namespace, frames: Contents | None = None) -> dict[str, Mounted]:
    flags = "image_topic", "cloud_topic", "camera_info_topic", "camera_frame_is", "baseline_in"
    return mounted_in_bag(path, Selection(**{flag: getattr(args, flag) for flag in flags}), frames)


def one_in_bag(path: Path, args: argparse.Namespace) -> Mounted:
    """For what is to be written: there are no data to test a guess on."""
    mounted = only_one(all_in_bag(path, args), path)
    if mounted.loaded:
        with blaming(path):
            mounted.loaded.refuse_if_ambiguous()
    return mounted


def only_one(mounted: Mapping[str, Mounted], path: Path) -> Mounted:
    if len(mounted) > 1:
        raise InputError(f"{path}: choose one of {', '.join(mounted)} with --image-topic or --cloud-topic")
    return next(iter(mounted.values()))


def one_in_file(contents: Contents, args: argparse.Namespace, camera: str = "") -> Mounted:
    assert contents.links is not None
    with blaming(contents.files[0]):
        chain = chain_in(contents.links, camera or args.camera_frame or args.camera, args.lidar_frame or "")
    return mounted_in_file(contents, chain)
