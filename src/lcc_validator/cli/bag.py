"""`lcc bag`: any recording as a ROS 1 bag that `rosbag play` can feed to the node."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any, Collection, Iterable

from tqdm import tqdm

from lcc_validator.cli.data import add_data_arguments, selection_from
from lcc_validator.cli.flags import settings_from
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.bag_writer import CLOUD_TOPIC, IMAGE_TOPIC, write_bag
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.io.recording import Recording, open_recording
from lcc_validator.report.writing import refuse_early


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("output", metavar="OUTPUT.bag", type=Path, help="its calibration goes to OUTPUT.yaml")
    parser.add_argument("--stereo", action="store_true", help="keep the right camera's images, if there are any")
    parser.add_argument("--force", action="store_true", help="replace OUTPUT.bag and OUTPUT.yaml if they exist")


def run(args: argparse.Namespace) -> int:
    if args.output.suffix != ".bag":
        raise InputError(f"{args.output}: the name of a ROS 1 bag ends in .bag")
    with open_recording(args.data, settings_from(args), selection_from(args)) as recording:
        calibration = _calibration(recording)
        stereo = recording.stereo() if args.stereo else None
        trajectory = recording.trajectory()
        refuse_taken(args.output, force=args.force, inputs=recording.files)
        frames = with_progress(recording.frames(stereo=stereo is not None), len(recording))
        save_bag(args.output, frames, calibration, trajectory=trajectory, stereo=stereo)
        for line in recording.notes + [f"skipped {count}: {cause}" for cause, count in recording.skipped.items()]:
            print(line, file=sys.stderr)
    return 0


def with_progress(frames: Iterable[Frame], count: int) -> Iterable[Frame]:
    """Show a bar, on a terminal, once the first frame is asked for."""
    yield from tqdm(frames, total=count, unit="frame", disable=None, leave=False)


def refuse_taken(bag: Path, *, force: bool, inputs: Collection[Path] = ()) -> None:
    """Stop before any work if the bag, or the calibration beside it, would replace something that it may not."""
    targets = [bag, bag.with_suffix(".yaml")]
    refuse_early(targets, inputs)
    for path in targets:
        if path.exists() and not force:
            raise InputError(f"{path}: exists already; --force replaces it")


def save_bag(bag: Path, frames: Iterable[Frame], calibration: Calibration | None, **extras: Any) -> None:
    """Write a bag and, beside it, the calibration file that the node needs for it."""
    count = write_bag(bag, frames, calibration, **extras)
    print(f"{bag}: {count} frames on {IMAGE_TOPIC} and {CLOUD_TOPIC}")
    if calibration:
        write_calibration(bag.with_suffix(".yaml"), calibration)
        print(f"{bag.with_suffix('.yaml')}: its calibration")


def _calibration(recording: Recording) -> Calibration | None:
    """The one that fits the images as they are. A recording without any is still worth playing."""
    try:
        return recording.calibration().for_images(rectified=recording.rectified)
    except InputError as error:
        if recording.selection.calibration_file:
            raise
        print(f"the bag gets no calibration: {error}", file=sys.stderr)
        return None
