"""Times one overlay in process, transfers included, on each back end and with each option."""

from __future__ import annotations

import argparse
import statistics
import sys
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Iterator

import numpy as np

from lcc_validator.compute.memory import reuse_freed_memory
from lcc_validator.compute.threads import leave_two_cores_to_the_overlay
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.overlay.pipeline import OverlayPipeline
from lcc_validator.overlay.renderer import View
from lcc_validator.settings import PARAMETERS, Settings

from workloads import WORKLOADS, source_frames, workload

LENSES = {
    "plumb_bob": (-0.1, 0.02, 0.001, 0.001, 0.0),
    "rational_polynomial": (0.4, -0.05, 0.001, 0.001, 0.0, 0.5, 0.01, 0.001),
    "equidistant": (0.02, -0.004, 0.001, 0.0),
}
OPTIONS = (
    {"color_by": "intensity"},
    {"show_edge_overlay": True},
    {"remove_hidden_points": True},
    {"enable_downsampling": True, "max_points": 100_000},
    {"point_size": PARAMETERS["point_size"].limits[1]},
    {"edge_distance_threshold": PARAMETERS["edge_distance_threshold"].limits[1]},
    {"enable_metrics": False},
    {"scale_points": False},
    {"point_opacity": 0.5},
    {"points_shown": "edges"},
)
WARM_UP = 4
TURNING = Twist(np.array([8.0, 0, 0]), np.radians([0, 0, 30]))


def views(calibration: Calibration) -> Iterator[tuple[str, View]]:
    yield "defaults", View(calibration, Settings())
    for model, terms in LENSES.items():
        camera = replace(calibration.camera, lens=make_lens(model, terms))
        yield model, View(replace(calibration, camera=camera), Settings())
    for option in OPTIONS:
        yield " ".join(f"{name}={value}" for name, value in option.items()), View(calibration, Settings(**option))


def median_ms(pipeline: OverlayPipeline, frames: list[Frame], view: View, count: int) -> float:
    infos = [pipeline.finish(pipeline.process(frame, view), 0) for frame in islice(cycle(frames), WARM_UP + count)]
    if pipeline.backend_name != pipeline.wanted_backend:
        sys.exit(f"{pipeline.wanted_backend} did not run")
    return statistics.median(info["processing_time_ms"] for info in infos[WARM_UP:])


def motion_cost(pipeline: OverlayPipeline, frames: list[Frame], calibration: Calibration, *, times: bool) -> float:
    """A turning rig's frame over the same with `correct_motion` off. They take turns, as the machine's speed drifts."""
    turning = [replace(frame, twist=TURNING, cloud=timed(frame.cloud) if times else frame.cloud) for frame in frames]
    both = [View(calibration, Settings(correct_motion=on)) for on in (True, False)]
    rounds = ([median_ms(pipeline, turning, view, 8) for view in both] for _ in range(15))
    return statistics.median(on_ms / off_ms for on_ms, off_ms in rounds)


def timed(cloud: Cloud) -> Cloud:
    return replace(cloud, time_s=np.arctan2(cloud.xyz[:, 1], cloud.xyz[:, 0]) * np.float32(-0.05 / np.pi))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", default=["numpy"], choices=["numpy", "cupy"])
    parser.add_argument("--data", type=Path, help="a recording to use instead of the simulator")
    parser.add_argument("--frames", type=int, default=24)
    parser.add_argument("--defaults-only", action="store_true", help="leave out the lenses, the options and motion")
    args = parser.parse_args()
    reuse_freed_memory()
    leave_two_cores_to_the_overlay()
    pipelines = [OverlayPipeline(backend, print) for backend in args.backends]
    source = source_frames(args.data)
    for name in WORKLOADS:
        frames, calibration = workload(name, *source)
        print(f"\n{name:<44}", *(f"{backend + ' ms':>10} {'/ default':>9}" for backend in args.backends))
        defaults = None
        for label, view in islice(views(calibration), 1 if args.defaults_only else None):
            times = [median_ms(pipeline, frames, view, args.frames) for pipeline in pipelines]
            defaults = defaults or times
            print(f"{label:<44}", *(f"{ms:10.2f} {ms / default:9.2f}" for ms, default in zip(times, defaults)))
        if args.defaults_only:
            continue
        for label, has_times in (("turning, with point times", True), ("turning, without", False)):
            costs = (motion_cost(pipeline, frames, calibration, times=has_times) for pipeline in pipelines)
            print(f"{label:<44}", *(f"{cost:20.2f}" for cost in costs))


if __name__ == "__main__":
    main()
