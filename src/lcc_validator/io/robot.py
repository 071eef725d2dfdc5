"""A robot's extrinsics, from its file of frames or from a bag, without reading any image or cloud."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.calibrations.assembly import Sensor
from lcc_validator.io.calibrations.frame_files import read_frame_file
from lcc_validator.io.calibrations.frame_files.records import FrameFile
from lcc_validator.io.calibrations.records import Chain, Contents, Loaded
from lcc_validator.io.document import full_path
from lcc_validator.io.recordings.bag_paths import bag_parts, files_of
from lcc_validator.io.recordings.bag_rig import BagRig
from lcc_validator.io.recordings.bag_store import BagStore
from lcc_validator.io.recordings.bag_topics import all_pairs, pair_names, sensor_topics
from lcc_validator.io.recordings.base import Selection
from lcc_validator.settings import Settings

_FIRST_NS = 30 * 10**9  # Of /tf. Whatever publishes a mount there has done so by then.


class Mounted(NamedTuple):
    """One extrinsic of a robot, and the links that it is from."""

    contents: Contents
    chain: Chain
    loaded: Loaded | None = None
    """Where the extrinsic is the likeliest of its readings."""


def is_bag(path: Path) -> bool:
    with blaming(path):
        return bool(bag_parts(full_path(path)))


def frame_file_at(path: Path | str) -> FrameFile | None:
    """None for no name, and for a calibration of another kind."""
    file = full_path(path)
    return read_frame_file(file) if path and file.is_file() else None  # A pipe can be read only once.


def recorded_frames(path: Path) -> list[str]:
    """Those of a bag's cameras and LiDARs. Other recordings have none."""
    if not is_bag(path):
        return []
    with closing(_store(path)) as store:
        return [_sensor(store, topic).frame_id for topic in sensor_topics(store.types)]


def mounted_in_file(contents: Contents, chain: Chain) -> Mounted:
    """The extrinsic between two of a file's frames."""
    ends = chain.camera_frame, chain.lidar_frame
    with blaming(contents.files[0]):
        remark = f"{contents.files[0]}: {chain.links.describe(*ends)}"
        return Mounted(replace(contents, T_camera_lidar=chain.links.lookup(*ends), remark=remark), chain)


def mounted_in_bag(path: Path, selection: Selection, frames: Contents | None = None) -> dict[str, Mounted]:
    """Each selected pair's extrinsic, as the bag's tf has it, or as a file has it between the same frames."""
    with closing(_store(path)) as store, blaming(path):
        mounted = {}
        for name, topics in pair_names(all_pairs(store.types, selection)).items():
            sensors = _sensor(store, topics.image), _sensor(store, topics.cloud)
            mounted[name] = _mounted(BagRig(store, *sensors, (0, store.start_ns + _FIRST_NS), [], selection), frames)
        files = tuple(file for part in store.parts for file in files_of(part))
    return {name: _from(each, frames.files if frames else files) for name, each in mounted.items()}


def _mounted(rig: BagRig, frames: Contents | None) -> Mounted:
    camera, lidar = rig.camera.frame_id, rig.lidar.frame_id
    if rig.camera_info(rig.camera) is None:
        links = frames.links if frames else None
        links = links.completed(camera, lidar, lambda: rig.tree(moving=True)) if links else rig.tree(moving=True)
        contents = Contents(links.lookup(camera, lidar), remark=links.describe(camera, lidar))
        return Mounted(contents, Chain(links, camera, lidar))
    rectified = Settings().images_rectified(rig.camera.topic)
    loaded = rig.assemble(str(frames.files[0]) if frames else "", rectified=rectified)
    assert loaded.chain is not None
    route = loaded.chain.links.describe(loaded.chain.camera_frame, loaded.chain.lidar_frame)
    intrinsics = None if frames else rig.intrinsics(rig.camera)
    return Mounted(Contents(loaded.calibration.T_camera_lidar, intrinsics, route), loaded.chain, loaded)


def _from(mounted: Mounted, files: tuple[Path, ...]) -> Mounted:
    contents = mounted.contents
    return mounted._replace(contents=replace(contents, files=files, remark=f"{files[0]}: {contents.remark}"))


def _store(path: Path) -> BagStore:
    return BagStore(full_path(path), bag_parts(full_path(path)))


def _sensor(store: BagStore, topic: str) -> Sensor:
    for _, data in store.messages([topic]):
        with suppress(InputError):
            return Sensor(topic, store.cursor(data).header().frame_id)
    return Sensor(topic, "")
