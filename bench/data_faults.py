"""Flip and scale the data on purpose, and see whether that is named and what it costs.

Run: PYTHONPATH=src python bench/data_faults.py DATA... [--only FAULT...]

Each DATA is checked as it is, with each fault, and with its calibration far off. It exits 1
if a fault passes, or if `mirrored` or `cloud_scale` is found where it was not made.
"""

from __future__ import annotations

import argparse
import sys
import time
from dataclasses import replace

from lcc_validator import pipeline
from lcc_validator.api import options_for
from lcc_validator.frames.corrections import Correction
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.recording import open_recording
from lcc_validator.verdict.findings.mirrored import HALF_TURN, MIRRORED, MIRRORS
from lcc_validator.verdict.findings.scale import CLOUD_SCALE

FAR_OFF = (25, 0, 40, 0, 0, 0)
SCALES = {"halved": 0.5, "doubled": 2, "feet": 1 / 0.3048, "dm": 10, "inches": 1 / 0.0254, "cm": 100, "mm": 1000}
# A mirror is its own inverse, so its correction makes it too.
FAULTS = {
    "none": (Correction(), ""),
    "far-off": (Correction(), ""),
    **{name: (Correction(scale=1 / scale), CLOUD_SCALE) for name, scale in SCALES.items()},
    **{name: (made, MIRRORED) for name, made in zip(("columns", "rows", "x", "y", "z", "xy", "yz"), MIRRORS)},
    "half-turn": (HALF_TURN, MIRRORED),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS))
    args, wrong = parser.parse_args(), 0
    for path in args.data:
        with open_recording(path) as recording:
            right = recording.calibration()
            far_off = replace(right, T_camera_lidar=perturbed(right.T_camera_lidar, FAR_OFF))
            for name in args.only:
                (fault, expected), start_s = FAULTS[name], time.process_time()
                calibration = far_off if name == "far-off" else right
                result = pipeline.check(recording.corrected(fault), calibration, options_for(recording, None))
                codes = {finding.code: finding.details.get("scale") for finding in result.findings}
                found = ", ".join(f"{code} {scale:.3g}" if scale else code for code, scale in codes.items())
                cpu_s = time.process_time() - start_s
                print(f"{recording.path.name:16} {name:10} {result.verdict:13} {cpu_s:5.1f} s  {found}", flush=True)
                passed = name != "none" and result.verdict == "pass"
                wrong += passed or bool(codes.keys() & {MIRRORED, CLOUD_SCALE} - {expected})
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
