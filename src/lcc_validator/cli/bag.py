"""`lcc bag`: any recording as a ROS 1 bag that `rosbag play` can feed to the node."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterable

from tqdm import tqdm

from lcc_validator.cli.data import add_data_arguments, named_inputs, selection_from
from lcc_validator.cli.flags import add_force, settings_from
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.bag_writer import CLOUD_TOPIC, IMAGE_TOPIC, write_bag
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.output_kinds import Seal
from lcc_validator.io.outputs import UNMARKED, Outputs
from lcc_validator.io.recording import Recording, open_recording

_CALIBRATION_SEAL = Seal("lcc bag or lcc simulate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("output", metavar="OUTPUT.bag", type=Path, help="its calibration goes to OUTPUT.yaml")
    parser.add_argument("--stereo", action="store_true", help="keep the right camera's images, if there are any")
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix != ".bag":
        raise InputError(f"{args.output}: the name of a ROS 1 bag ends in .bag")
    with open_recording(args.data, settings_from(args), selection_from(args)) as recording:
        calibration = _calibration(recording)
        stereo = recording.stereo() if args.stereo else None
        trajectory = recording.trajectory()
        frames = with_progress(recording.frames(stereo=stereo is not None), len(recording))
        inputs = [*named_inputs(args), *recording.files]
        save_bag(args.output, frames, calibration, inputs, force=args.force, trajectory=trajectory, stereo=stereo)
        for line in recording.notes + [f"skipped {count}: {cause}" for cause, count in recording.skipped.items()]:
            print(line, file=sys.stderr)
    return 0


def with_progress(frames: Iterable[Frame], count: int) -> Iterable[Frame]:
    """Show a bar, on a terminal, once the first frame is asked for."""
    yield from tqdm(frames, total=count, unit="frame", disable=None, leave=False)


def save_bag(
    bag: Path,
    frames: Iterable[Frame],
    calibration: Calibration | None,
    inputs: Iterable[Path] = (),
    *,
    force: bool,
    **extras: Any,
) -> None:
    """Write a bag and, beside it, the calibration file that the node needs for it. `frames` must come lazily."""
    beside = bag.with_suffix(".yaml")
    with Outputs(inputs, force=force, make_folders=False) as outputs:
        outputs.claim(bag, UNMARKED)
        if calibration:
            outputs.claim(beside, _CALIBRATION_SEAL.kind)
            outputs.write(beside, _CALIBRATION_SEAL.on(calibration_text(calibration).encode()))
        else:
            outputs.discard_if_ours(beside, _CALIBRATION_SEAL.kind)
        with outputs.scratch_for(bag) as scratch:
            count = write_bag(scratch, frames, calibration, **extras)
    print(f"{bag}: {count} frames on {IMAGE_TOPIC} and {CLOUD_TOPIC}")
    if calibration:
        print(f"{beside}: its calibration")


def _calibration(recording: Recording) -> Calibration | None:
    """The one that fits the images as they are. A recording without any is still worth playing."""
    try:
        # The new bag's stamps have the time offset in them.
        return replace(recording.calibration().for_images(rectified=recording.rectified), time_offset_s=0.0)
    except InputError as error:
        if recording.selection.calibration_file:
            raise
        print(f"the bag gets no calibration: {error}", file=sys.stderr)
        return None
