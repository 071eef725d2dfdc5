"""Time the decoding of a million-point message in each layout against one copy of its bytes.

Run: PYTHONPATH=src python bench/decode.py
"""

from __future__ import annotations

import struct
import time
from typing import Callable, Iterator

import numpy as np

from lcc_validator.io.cloud_message import decode_cloud
from lcc_validator.io.messages import LIVOX_POINT
from lcc_validator.io.ros1_wire import parse
from support.messages import DRIVERS, EPOCH_S, Messages, driver_points, point_type

COUNT = 1_000_000
POINT_CLOUD = "sensor_msgs/PointCloud2"
ODD_LAYOUTS = {
    "big-endian": (point_type("x:f4@0 y:f4@4 z:f4@8 intensity:f4@12", 16, ">"), {}),
    "float64": (point_type("x:f8@0 y:f8@8 z:f8@16 intensity:f4@24", 28), {}),
    "z, x, y": (point_type("z:f4@0 x:f4@4 y:f4@8 intensity:f4@12", 16), {}),
    "padded rows": (point_type("x:f4@0 y:f4@4 z:f4@8 intensity:f4@12", 16), {"height": 100, "padding": 64}),
}


def samples() -> Iterator[tuple[str, str, bytes]]:
    messages, xyz = Messages(), np.random.default_rng(0).uniform(1, 50, (COUNT, 3))
    for driver in DRIVERS:
        yield driver, POINT_CLOUD, messages.serialised(messages.cloud(driver_points(driver, xyz, EPOCH_S)))
    points = np.ones(COUNT, LIVOX_POINT)
    points["offset_time"] = np.arange(COUNT) * 100
    empty = messages.serialised(messages.livox(xyz[:0]))
    yield "CustomMsg", "livox_ros_driver2/CustomMsg", empty[:-4] + struct.pack("<I", COUNT) + points.tobytes()
    for name, (dtype, shape) in ODD_LAYOUTS.items():
        yield name, POINT_CLOUD, messages.serialised(messages.cloud(np.ones(COUNT, dtype), **shape))


def best_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(15):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return 1e3 * min(times)


def report(name: str, type_name: str, data: bytes) -> None:
    # Into memory that is already mapped: the strictest meaning of a copy.
    source, target = np.frombuffer(data, np.uint8), np.ones(len(data), np.uint8)
    copy_ms = best_ms(lambda: np.copyto(target, source))
    plain_ms = best_ms(lambda: decode_cloud(parse(type_name, data), times=False))
    timed_ms = best_ms(lambda: decode_cloud(parse(type_name, data)))
    print(f"{name:18}{len(data) / 1e6:4.0f}{copy_ms:9.2f}{plain_ms / copy_ms:12.2f}{timed_ms / copy_ms:12.2f}")


if __name__ == "__main__":
    print(f"{'layout':18}{'MB':>4}{'copy ms':>9}{'copies':>12}{'with times':>12}")
    for sample in samples():
        report(*sample)
