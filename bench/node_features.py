"""Times each feature of the node over its topics, against a frame with the defaults. Run it in a sourced workspace."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import cv2
from dynamic_reconfigure.client import Client
from sensor_msgs.msg import CompressedImage, Image

from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.lens_names import make_lens
from lcc_validator.io.calibration_file import write_calibration
from lcc_validator.sim.rig import Rig
from support.live import cloud_message, header, image_message, livox_message
from support.processes import running

from master import private_master
from node import OURS, launch_arguments, measure
from overlay import LENSES, OPTIONS
from workloads import source_frames, workload

PICTURE, JPEG, CLOUD = "fused_image", "fused_image/compressed", "colored_cloud"
ACCUMULATING = {
    "enable_accumulation": True,
    "accumulation_frames": 20,
    "accumulation_time_sec": 10.0,
    "accumulation_max_points": 1_000_000,
}


class Feature(NamedTuple):
    label: str
    pairs: list[tuple[Any, Any]]
    calibration: Calibration
    settings: dict[str, Any]
    outputs: tuple[str, ...] = (PICTURE,)


def bayer_message(frame: Frame) -> Image:
    mosaic = frame.image[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = frame.image[::2, ::2, 2], frame.image[1::2, 1::2, 0]
    return Image(header(0, "camera"), *mosaic.shape, "bayer_rggb8", False, mosaic.shape[1], mosaic.tobytes())


def jpeg_message(frame: Frame) -> CompressedImage:
    return CompressedImage(header(0, "camera"), "jpeg", cv2.imencode(".jpg", frame.image)[1].tobytes())


def features(frames: list[Frame], calibration: Calibration) -> Iterator[Feature]:
    images, clouds = zip(*((image_message(frame.image, 0), cloud_message(frame.cloud, 0)) for frame in frames))
    plain = Feature("defaults", list(zip(images, clouds)), calibration, {})
    yield plain
    for model, terms in LENSES.items():
        camera = replace(calibration.camera, lens=make_lens(model, terms))
        yield plain._replace(label=model, calibration=replace(calibration, camera=camera))
    for option in OPTIONS:
        yield plain._replace(label=" ".join(f"{name}={value}" for name, value in option.items()), settings=option)
    yield plain._replace(label="Bayer in", pairs=list(zip(map(bayer_message, frames), clouds)))
    yield plain._replace(label="JPEG in", pairs=list(zip(map(jpeg_message, frames), clouds)))
    yield plain._replace(label="CustomMsg in", pairs=list(zip(images, (livox_message(f.cloud, 0) for f in frames))))
    scans = [cloud_message(Rig(lidar="rosette", motion="standing").scan(0.1 * n), 0) for n in range(len(frames))]
    yield plain._replace(label="20 Livox scans accumulated", pairs=list(zip(images, scans)), settings=ACCUMULATING)
    yield plain._replace(label="JPEG out", outputs=(JPEG,))
    yield plain._replace(label="coloured cloud too", outputs=(PICTURE, CLOUD))
    yield plain._replace(label="no subscriber to the overlay", outputs=())


def timed(feature: Feature, calibration_file: Path, count: int) -> tuple[float, float]:
    write_calibration(calibration_file, feature.calibration)
    with running(*OURS.split(), *launch_arguments(calibration_file)):
        client = Client("/validator_node", timeout=30)
        client.update_configuration({"reset_to_defaults": True})
        client.update_configuration({"monitor_mode": "off", **feature.settings})
        client.close()
        return measure(feature.pairs, count, feature.outputs, warm_up=20 if feature.settings is ACCUMULATING else 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a recording to use instead of the simulator")
    parser.add_argument("--frames", type=int, default=16)
    args = parser.parse_args()
    with private_master(), tempfile.TemporaryDirectory() as folder:
        source = source_frames(args.data)
        for name in ("small", "large"):
            print(f"\n{name:<44} {'processing':>10} {'/ default':>9} {'round trip':>13}")
            default_ms = 0.0
            for feature in features(*workload(name, *source)):
                time_ms, trip_ms = timed(feature, Path(folder, "calibration.yaml"), args.frames)
                default_ms = default_ms or time_ms
                print(
                    f"{feature.label:<44} {time_ms:7.1f} ms {time_ms / default_ms:9.2f} {trip_ms:10.1f} ms", flush=True
                )


if __name__ == "__main__":
    main()
