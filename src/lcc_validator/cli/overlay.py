"""`lcc overlay`: the node's picture and cues for each pair of a recording."""

from __future__ import annotations

import argparse
import copy
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Callable, Iterator

import numpy as np
from tqdm import tqdm

from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.api import options_for
from lcc_validator.cli.data import add_data_arguments, named_inputs, selection_from
from lcc_validator.cli.flags import add_force, settings_from
from lcc_validator.cli.overlay_files import Drawn, OverlayFiles
from lcc_validator.cli.rig_table import described_rig
from lcc_validator.errors import EXIT_BAD_INPUT, InputError, blaming
from lcc_validator.frames.records import Frame, Timing
from lcc_validator.frames.source import StoredPair
from lcc_validator.io.mask import read_mask
from lcc_validator.io.outputs import Outputs
from lcc_validator.io.pictures import IMAGE_SUFFIXES
from lcc_validator.io.recorded_rig import RecordedRig, open_rig
from lcc_validator.io.recording import Recording
from lcc_validator.io.video import VIDEO_CODECS
from lcc_validator.overlay.pipeline import OverlayPipeline
from lcc_validator.overlay.renderer import View
from lcc_validator.pipeline import follow

_TIMING_FRAMES = 10  # Enough to tell a deskewed cloud from a raw one, in about a second.
_UNTIMED_RATE_HZ = 2.0
_RATE_LIMITS_HZ = (0.1, 240.0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    videos = " ".join(VIDEO_CODECS)
    add("--output", type=Path, metavar="DIR_OR_VIDEO", help=f"a folder for the pictures, or a video ({videos})")
    add("--json", type=Path, metavar="OUT", help="write the cues: a list with one object a frame")
    add("--cloud-output", type=Path, metavar="DIR", help="a folder for the clouds coloured from the images")
    add("--image-format", choices=("png", "jpg"), default="png", help="of the pictures (default: png)")
    add("--cloud-format", choices=("ply", "pcd"), default="ply", help="of the coloured clouds (default: ply)")
    add("--fps", type=float, help="of the video (default: the rate of the recording's pairs)")
    add_force(parser)
    add_data_arguments(parser, settings=("Display", "Points", "Accumulation", "Cues", "Nudge", "Speed"))


def run(args: argparse.Namespace) -> int:
    _check_outputs(args)
    settings = settings_from(args)
    mask = read_mask(settings.image_mask) if settings.image_mask else None
    with open_rig([args.data], settings, selection_from(args)) as rig:
        calibrations = rig.calibrations()
        inputs = [*named_inputs(args), *(path for each in rig.recordings.values() for path in each.files)]
        with described_rig(rig):
            pipeline = OverlayPipeline(settings.backend, print)
            with Outputs(inputs, force=args.force) as outputs:
                files = {
                    name: OverlayFiles(_targets(args, rig, name), each, outputs, args.fps or _rate_hz(each))
                    for name, each in rig.recordings.items()
                }
                for name, recording in rig.recordings.items():
                    view = View(calibrations[name].for_images(rectified=recording.rectified), settings, mask)
                    for drawn in _drawn(recording, pipeline, view, args):
                        files[name].add(drawn)
                    files[name].finish()
            for written in files.values():
                print(f"wrote {written.count} frame{'s' * (written.count != 1)} to {', '.join(written.targets)}")
    for name, fault in rig.faults.items():
        print(f"lcc: {name} is left out: {fault}", file=sys.stderr)
    return EXIT_BAD_INPUT if rig.faults else 0


def _targets(args: argparse.Namespace, rig: RecordedRig, name: str) -> argparse.Namespace:
    """Each camera of a rig gets a folder within each folder, and a file beside each file."""
    if rig.only is not None:
        return args
    own, word = argparse.Namespace(**vars(args)), rig.file_names[name]
    for flag in ("output", "json", "cloud_output"):
        if path := getattr(args, flag):
            is_file = flag == "json" or (flag == "output" and path.suffix.lower() in VIDEO_CODECS)
            setattr(own, flag, path.with_name(f"{path.stem}_{word}{path.suffix}") if is_file else path / word)
    return own


def _check_outputs(args: argparse.Namespace) -> None:
    if not (args.output or args.json or args.cloud_output):
        raise InputError("there is nothing to write; give --output, --json or --cloud-output")
    if args.fps is not None and not _RATE_LIMITS_HZ[0] <= args.fps <= _RATE_LIMITS_HZ[1]:
        raise InputError("--fps must lie between {:g} and {:g}".format(*_RATE_LIMITS_HZ))
    if args.output and args.output.suffix.lower() in (*IMAGE_SUFFIXES, ".gif", ".webm"):
        raise InputError(f"{args.output}: --output is a folder, or a video that ends in {', '.join(VIDEO_CODECS)}")
    if args.json and any(path and path.resolve() == args.json.resolve() for path in (args.output, args.cloud_output)):
        raise InputError(f"{args.json}: --json needs a path of its own")


def _drawn(recording: Recording, pipeline: OverlayPipeline, view: View, args: argparse.Namespace) -> Iterator[Drawn]:
    pairs = recording.with_twists() if view.settings.correct_motion else iter(recording.pairs)
    timing = lru_cache(maxsize=1)(partial(_timing, recording, view))
    shown = tqdm(pairs, total=len(recording), unit="pair", leave=False, disable=None)
    return recording.results(partial(_process, pipeline, view, args, timing), shown)


def _timing(recording: Recording, view: View) -> Timing:
    """Only the images can show whether the driver has taken the motion out of the clouds already."""
    few = copy.copy(recording)  # The recording keeps its own count of skipped frames.
    few.skipped, few.rectified = Counter(), False
    with suppress(InputError):
        options = replace(options_for(few, view.settings), max_frames=_TIMING_FRAMES, terms=(EdgeTerm,))
        return Timing(**follow(few, view.nudged, options, None, wide=True).evidence.get("timing", {}))
    return Timing()


def _process(
    pipeline: OverlayPipeline, view: View, args: argparse.Namespace, timing: Callable[[], Timing], pair: StoredPair
) -> Drawn:
    found = timing() if pair.twist and not pair.twist.standing else Timing()
    started = time.perf_counter()
    frame = Frame(pair.image.decode(), pair.cloud(pair.twist), pair.stamp, twist=pair.twist, timing=found)
    with blaming(args.data):
        overlay = pipeline.process(frame, view, started=started, draw=args.output is not None)
    info = {**pipeline.finish(overlay, pair.image.stamp), "frame": pair.name}
    return Drawn(pair.name, overlay.picture, info, pipeline.coloured_cloud(frame, view) if args.cloud_output else None)


def _rate_hz(recording: Recording) -> float:
    """The sensors' own rate, at which `--every` makes a time-lapse."""
    if recording.duration_s <= 0:
        return _UNTIMED_RATE_HZ
    rate_hz = (len(recording) - 1) * recording.selection.every / recording.duration_s
    return round(float(np.clip(rate_hz, *_RATE_LIMITS_HZ)), 2)
