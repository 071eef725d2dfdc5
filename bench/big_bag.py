"""Peak memory and time of `lcc overlay --every 100` on a 2 GB bag and on one a tenth as long.

Run: PYTHONPATH=src python bench/big_bag.py [--storage sqlite3|mcap]
The bags are written to the temporary folder and deleted.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator

import cv2
import numpy as np

from lcc_validator.geometry.pose import inverted
from support import bags
from support.messages import EPOCH_S, Messages, driver_points

SIZE = (1280, 720)
POINTS = 120_000
PAIR_BYTES = 3 * SIZE[0] * SIZE[1] + 22 * POINTS
# The peak is read inside the process, since the one that wait4 reports includes the parent's before exec.
MEASURED = (
    "import sys; from lcc_validator.cli.main import main; code = main(sys.argv[1:]); "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(code)"
)


def events(messages: Messages, count: int) -> Iterator[tuple[float, str, Any]]:
    image = cv2.resize(bags.picture(0), SIZE, interpolation=cv2.INTER_NEAREST)
    points = driver_points("velodyne", bags.points(0, POINTS), EPOCH_S)
    K = np.array([[900.0, 0, SIZE[0] / 2], [0, 900, SIZE[1] / 2], [0, 0, 1]])
    yield EPOCH_S, "/tf_static", messages.tf("lidar", "optical", inverted(bags.T_CAMERA_LIDAR))
    for at in EPOCH_S + np.arange(count) / 10:
        yield at, bags.CLOUD, messages.cloud(points, at)
        yield at, "/camera/camera_info", messages.camera_info(K, SIZE, stamp=at)
        yield at, bags.IMAGE, messages.image(image, stamp=at)


def measure(gigabytes: float, every: int, storage: str) -> None:
    messages, count = Messages(2 if storage else 1), round(gigabytes * 1e9 / PAIR_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        path = bags.write_in_order(Path(folder, "big.bag"), messages, events(messages, count), storage)
        command = ["overlay", str(path), f"--every={every}", "--output", f"{folder}/out", "--backend", "numpy"]
        began = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", MEASURED, *command], text=True)
        seconds, peak_mb = time.perf_counter() - began, int(output.split()[-1]) / 1024
        print(f"{gigabytes:g} GB, {count} pairs, every {every}: {peak_mb:.0f} MB, {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--storage", choices=("sqlite3", "mcap"), default="", help="write ROS 2 bags instead")
    parser.add_argument("--gigabytes", type=float, default=2.0)
    args = parser.parse_args()
    # The second run draws as many frames as the third, which leaves the length as the only difference.
    for size, every in ((args.gigabytes / 10, 100), (args.gigabytes / 10, 10), (args.gigabytes, 100)):
        measure(size, every, args.storage)
