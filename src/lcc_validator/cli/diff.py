"""`lcc diff`: how far one calibration is from another."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, Iterator

from lcc_validator.cli.calibration_flags import add_intrinsics_flags, add_reading_flags
from lcc_validator.cli.flags import add_force
from lcc_validator.cli.robot_flags import add_topic_flags, all_in_bag, one_in_file, only_one
from lcc_validator.errors import InputError
from lcc_validator.io.calibrations.comparison import compare_cameras, compare_extrinsics
from lcc_validator.io.calibrations.frame_files.sensor_frames import camera_frames
from lcc_validator.io.calibrations.loader import load_contents
from lcc_validator.io.calibrations.records import Contents
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.output_kinds import json_kind
from lcc_validator.io.outputs import write_file
from lcc_validator.io.robot import is_bag

_DIFF_JSON = json_kind("the JSON of lcc diff", ("first", "second", "axes", "intrinsics"), ("diff_of", "cameras"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, help="a calibration file of any supported tool, a URDF or a bag")
    parser.add_argument("second", type=Path, help="the one to measure it against")
    add_intrinsics_flags(parser)
    add_reading_flags(parser)
    add_topic_flags(parser)
    parser.add_argument("--camera-frame", metavar="NAME", help="the optical frame, in a URDF that has several")
    parser.add_argument("--lidar-frame", metavar="NAME", help="the cloud's frame, in a URDF that leaves a doubt")
    parser.add_argument(
        "--json", nargs="?", const="-", metavar="OUT", help="write JSON to this file too, or print it instead"
    )
    add_force(parser)


def run(args: argparse.Namespace) -> int:
    pairs = _pairs(args)
    results = {name: _compare(*both) for name, both in pairs.items()}
    result = (
        {"diff_of": [str(args.first), str(args.second)], "cameras": results}
        if len(results) > 1
        else next(iter(results.values()))
    )
    as_json = json_bytes(result)
    if args.json not in (None, "-"):
        inputs = [file for both in pairs.values() for side in both for file in side.files]
        inputs += filter(None, [args.intrinsics])
        write_file(Path(args.json), as_json, _DIFF_JSON, inputs, force=args.force)
    if args.json == "-":
        print(as_json.decode(), end="")
    else:
        headings = {name: f"{name}\n" * (len(results) > 1) for name in results}
        print("\n\n".join(headings[name] + "\n".join(_lines(each)) for name, each in results.items()))
    return 0


def _pairs(args: argparse.Namespace) -> dict[str, tuple[Contents, Contents]]:
    """What is to be compared: for each camera, if both sides describe a whole robot."""
    paths = args.first, args.second
    files = [None if is_bag(path) else _load(path, args) for path in paths]
    bag = next((path for path, file in zip(paths, files) if file is None), None)
    whole = all(file is None or file.links for file in files)

    def side(path: Path, file: Contents | None) -> dict[str, Contents]:
        if file and not file.links:
            return {"": file}
        if file and not bag:
            assert file.links is not None
            cameras = camera_frames(file.links, args.camera_frame or args.camera) if whole else []
            return {name: one_in_file(file, args, name).contents for name in cameras or [""]}
        mounted = all_in_bag(bag if file and bag else path, args, file)
        return (
            {name: each.contents for name, each in mounted.items()} if whole else {"": only_one(mounted, path).contents}
        )

    first, second = map(side, paths, files)
    if len(first) == len(second) == 1:
        return {"": (first.popitem()[1], second.popitem()[1])}
    if first.keys() != second.keys():
        apart = ", ".join(sorted(first.keys() ^ second.keys()))
        raise InputError(f"only one side has {apart}; choose a camera with --image-topic or --camera-frame")
    return {name: (first[name], second[name]) for name in first}


def _load(path: Path, args: argparse.Namespace) -> Contents:
    """Here `--intrinsics` only fills a gap: replacing both cameras would hide their difference."""
    contents = load_contents(path, camera=args.camera, direction=args.direction)
    if args.intrinsics and (contents.intrinsics is None or contents.borrowed_intrinsics):
        return load_contents(path, intrinsics=args.intrinsics, camera=args.camera, direction=args.direction)
    return contents


def _compare(first: Contents, second: Contents) -> dict[str, Any]:
    result: dict[str, Any] = {"first": first.remark, "second": second.remark, "axes": None, "intrinsics": None}
    if first.T_camera_lidar is not None and second.T_camera_lidar is not None:
        result.update(compare_extrinsics(first.T_camera_lidar, second.T_camera_lidar))
    if first.intrinsics and second.intrinsics:
        result["intrinsics"] = compare_cameras(first.intrinsics.camera, second.intrinsics.camera)
    result["time_offset_s"] = {"first": first.time_offset_s, "second": second.time_offset_s}
    if not result["axes"] and not result["intrinsics"]:
        raise InputError(
            f"{first.files[0]} and {second.files[0]}: one holds only an extrinsic, the other only a camera"
        )
    return result


def _lines(result: dict[str, Any]) -> Iterator[str]:
    yield f"first:  {result['first']}\nsecond: {result['second']}\n"
    if result["axes"]:
        yield "Extrinsic, first against second, in the camera's body axes (x forward, y left, z up):"
        for name, axis in result["axes"].items():
            yield f"  {name:<6}{round(axis['error'], 4) + 0.0:+10.4f} {axis['unit']}"
        yield f"  in all {result['rotation_deg']:.4f} deg and {result['translation_m']:.4f} m\n"
    else:
        yield "Extrinsic: not compared, as a file holds none.\n"
    if any(result["time_offset_s"].values()):
        yield "Time offset: {first:+g} s in the first, {second:+g} s in the second.\n".format(**result["time_offset_s"])
    yield from _camera_lines(result["intrinsics"])


def _camera_lines(cameras: dict[str, Any] | None) -> Iterator[str]:
    if cameras is None:
        yield "Intrinsics: not compared, as a file holds none."
        return
    sizes = ["{}x{}".format(*size) if size else "unknown" for size in cameras["size"]]
    yield f"Intrinsics:{'first':>17}{'second':>20}{'difference':>14}"
    for name, (first, second) in (("model", cameras["model"]), ("size", sizes)):
        yield f"  {name:<6}{first:>20}{second:>20}"
    for name, values in cameras["parameters"].items():
        yield "  {:<6}{first:>20.7g}{second:>20.7g}{difference:>+14.4g}".format(name, **values)
    if cameras["shift_px"]:
        yield "  the same ray lands {median:.2f} px apart (median), {max:.2f} px at most".format(**cameras["shift_px"])
