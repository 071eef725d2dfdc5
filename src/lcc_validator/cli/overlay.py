"""`lcc overlay`: the node's picture and cues for each pair of a recording."""

from __future__ import annotations

import argparse
import json
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from lcc_validator.cli.data import add_data_arguments, opened
from lcc_validator.cli.flags import settings_from
from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.records import Cloud
from lcc_validator.io.cloud_files import write_cloud
from lcc_validator.io.mask import read_mask
from lcc_validator.io.pictures import IMAGE_SUFFIXES, write_image
from lcc_validator.io.recording import RecordedPair, Recording
from lcc_validator.io.staging import Staging, staged
from lcc_validator.io.video import VIDEO_CODECS, Video
from lcc_validator.overlay.pipeline import OverlayPipeline
from lcc_validator.overlay.renderer import View

_UNTIMED_RATE_HZ = 2.0
_RATE_LIMITS_HZ = (0.1, 240.0)


class _Result(NamedTuple):
    name: str
    picture: np.ndarray | None
    info: dict[str, Any]
    coloured: tuple[np.ndarray, np.ndarray] | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    videos = " ".join(VIDEO_CODECS)
    add("--output", type=Path, metavar="DIR_OR_VIDEO", help=f"a folder for the pictures, or a video ({videos})")
    add("--json", type=Path, metavar="OUT", help="write the cues: a list with one object a frame")
    add("--cloud-output", type=Path, metavar="DIR", help="a folder for the clouds coloured from the images")
    add("--image-format", choices=("png", "jpg"), default="png", help="of the pictures (default: png)")
    add("--cloud-format", choices=("ply", "pcd"), default="ply", help="of the coloured clouds (default: ply)")
    add("--fps", type=float, help="of the video (default: the rate of the recording's pairs)")
    add_data_arguments(parser, settings=("Display", "Points", "Accumulation", "Cues", "Nudge", "Speed"))


def run(args: argparse.Namespace) -> int:
    _check_outputs(args)
    settings = settings_from(args)
    mask = read_mask(settings.image_mask) if settings.image_mask else None
    with opened([args.data], args) as (recording, calibration):
        view = View(calibration.for_images(rectified=recording.rectified), settings, mask)
        work = partial(_process, OverlayPipeline(settings.backend, print), view, args)
        inputs = recording.files + [Path(settings.image_mask).expanduser()] * (mask is not None)
        with staged(inputs) as staging:
            outputs = _Outputs(args, recording, staging)
            for result in recording.results(work, tqdm(recording.pairs, unit="pair", leave=False, disable=None)):
                outputs.add(result)
            outputs.finish()
        targets = ", ".join(str(path) for path in dict.fromkeys((args.output, args.json, args.cloud_output)) if path)
        print(f"wrote {outputs.count} frame{'s' * (outputs.count != 1)} to {targets}")
    return 0


def _check_outputs(args: argparse.Namespace) -> None:
    if not (args.output or args.json or args.cloud_output):
        raise InputError("there is nothing to write; give --output, --json or --cloud-output")
    if args.fps is not None and not _RATE_LIMITS_HZ[0] <= args.fps <= _RATE_LIMITS_HZ[1]:
        raise InputError("--fps must lie between {:g} and {:g}".format(*_RATE_LIMITS_HZ))
    if args.output and args.output.suffix.lower() in (*IMAGE_SUFFIXES, ".gif", ".webm"):
        raise InputError(f"{args.output}: --output is a folder, or a video that ends in {', '.join(VIDEO_CODECS)}")
    if args.json and any(path and path.resolve() == args.json.resolve() for path in (args.output, args.cloud_output)):
        raise InputError(f"{args.json}: --json needs a path of its own")


def _process(pipeline: OverlayPipeline, view: View, args: argparse.Namespace, pair: RecordedPair) -> _Result:
    started = time.perf_counter()
    frame = pair.frame()
    with blaming(args.data):
        overlay = pipeline.process(frame, view, started=started, draw=args.output is not None)
    info = {**pipeline.finish(overlay, pair.image.stamp), "frame": pair.name}
    return _Result(
        pair.name, overlay.picture, info, pipeline.coloured_cloud(frame, view) if args.cloud_output else None
    )


class _Outputs:
    """Writes each result as it comes, so that memory does not grow with the recording."""

    def __init__(self, args: argparse.Namespace, recording: Recording, staging: Staging) -> None:
        for folder in (args.output, args.cloud_output):
            if folder and recording.lists_folder(folder):
                raise InputError(f"{folder}: cannot be written: it holds the recording's own frames")
        self.count = 0
        self._args, self._staging = args, staging
        self._video: Video | None = None
        if args.output and args.output.suffix.lower() in VIDEO_CODECS:
            self._video = Video(staging.path_for(args.output), args.fps or _rate_hz(recording))
        self._append_json("[")

    def add(self, result: _Result) -> None:
        args = self._args
        if self._video and result.picture is not None:
            with blaming(args.output):
                self._video.add(result.picture)
        elif result.picture is not None:
            write_image(self._staging.path_for(args.output / f"{result.name}.{args.image_format}"), result.picture)
        if result.coloured:
            target = args.cloud_output / f"{result.name}.{args.cloud_format}"
            write_cloud(self._staging.path_for(target), Cloud(result.coloured[0]), result.coloured[1])
        self._append_json(f"{',' * bool(self.count)}\n{json.dumps(result.info)}")
        self.count += 1

    def finish(self) -> None:
        self._append_json("\n]\n")
        if self._video:
            with blaming(self._args.output):
                self._video.finish()

    def _append_json(self, text: str) -> None:
        if self._args.json:
            scratch = self._staging.path_for(self._args.json)
            with blaming(self._args.json), open(scratch, "a", encoding="utf-8") as file:
                file.write(text)


def _rate_hz(recording: Recording) -> float:
    """The sensors' own rate, at which `--every` makes a time-lapse."""
    if recording.duration_s <= 0:
        return _UNTIMED_RATE_HZ
    rate_hz = (len(recording) - 1) * recording.selection.every / recording.duration_s
    return round(float(np.clip(rate_hz, *_RATE_LIMITS_HZ)), 2)
