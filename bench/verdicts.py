"""Time `lcc check` on its way to every kind of verdict, as multiples of decoding 50 PNGs on one thread.

    bench/verdicts.py FOLDER...

Each folder is played again and again until it has 50 pairs. It is then checked as it is, with a wrong calibration, and
with each cloud given the image of another place. The first folder's images are saved as PNG, and are the unit. A
simulated fisheye in the dark is added.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Iterator

import cv2
import numpy as np

import lcc_validator
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.sim.rig import Rig

from verbs import ERROR, lcc, seconds

PAIRS = 50
PAUSE_S = 2.0  # Between laps, so that no scan is matched with one of another lap.
NIGHT_GAIN, NIGHT_NOISE_GREY = 0.003, 4.0  # The scene then spans less than one grey level.


def write_laps(source: Path, folder: Path, *, as_png: bool, images_later: int = 0) -> None:
    images, clouds = (sorted((source / name).iterdir()) for name in ("images", "clouds"))
    for name in ("images", "clouds"):
        (folder / name).mkdir(parents=True)
    (folder / "calibration.yaml").symlink_to(source / "calibration.yaml")
    laps, frames = np.divmod(np.arange(PAIRS), len(clouds))
    for number, frame in enumerate(frames):
        image, cloud = images[(frame + images_later) % len(images)], clouds[frame]
        (folder / "clouds" / f"{number}{cloud.suffix}").symlink_to(cloud)
        if as_png:
            cv2.imwrite(str(folder / "images" / f"{number}.png"), cv2.imread(str(image)))
        else:
            (folder / "images" / f"{number}{image.suffix}").symlink_to(image)
    if (source / "times.txt").exists():
        times = np.loadtxt(source / "times.txt")
        np.savetxt(folder / "times.txt", times[frames] + laps[:, None] * (np.ptp(times) + PAUSE_S), "%.6f")


def write_night_fisheye(folder: Path) -> None:
    rig, random = Rig(lens="fisheye190", motion="turns", seed=33, size=(1280, 960)), np.random.default_rng(0)

    def darkened(image: np.ndarray) -> np.ndarray:
        return (NIGHT_GAIN * image + random.normal(20, NIGHT_NOISE_GREY, image.shape)).clip(0, 255).astype(np.uint8)

    frames = (replace(frame, image=darkened(frame.image)) for frame in rig.frames(PAIRS, period_s=0.2))
    write_folder(folder, frames, rig.calibration)


def cases(sources: list[Path], scratch: Path) -> Iterator[tuple[str, str]]:
    """Each one's label, and the arguments that check it. What is in the scratch folder already is used again."""
    for source in sources:
        name, calibration = source.name, lcc_validator.read_calibration(source / "calibration.yaml")
        if not (scratch / name).exists():
            half = len(list((source / "images").iterdir())) // 2
            write_laps(source, scratch / name, as_png=source == sources[0])
            write_laps(source, scratch / f"{name}_unrelated", as_png=source == sources[0], images_later=half)
            wrong = replace(calibration, T_camera_lidar=perturbed(calibration.T_camera_lidar, ERROR))
            lcc_validator.write_calibration(scratch / f"{name}_wrong.yaml", wrong)
        yield name, name
        yield f"{name}, wrong calibration", f"{name} --calibration {name}_wrong.yaml"
        yield f"{name}, images of another place", f"{name}_unrelated"
    if not (scratch / "night_fisheye").exists():
        write_night_fisheye(scratch / "night_fisheye")
    yield "simulated fisheye in the dark", "night_fisheye"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the recordings here, and leave them")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as temporary:
        scratch, sources = args.keep or Path(temporary), [folder.resolve() for folder in args.folders]
        for label, arguments in list(cases(sources, scratch)):
            pngs = [str(path) for path in (scratch / sources[0].name / "images").iterdir()]
            unit_s = seconds(lambda pngs=pngs: [cv2.imread(path) is None for path in pngs], 3)
            check_s = seconds(partial(lcc, f"check {arguments} --json result.json", scratch), args.repeats)
            result = json.loads((scratch / "result.json").read_text(encoding="utf-8"))
            outcome = f"{result['verdict']}, {result['evidence']['frames']} frames"
            print(
                f"{label:<46} {outcome:<24} {check_s:5.1f} s {check_s / unit_s:5.1f} times {unit_s:.2f} s", flush=True
            )


if __name__ == "__main__":
    main()
