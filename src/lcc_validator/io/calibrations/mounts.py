"""Putting a new extrinsic into a robot's own links, without adding a frame or a parent."""

from __future__ import annotations

from typing import Collection, Iterable, Iterator, Sequence, Tuple

import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import inverted
from lcc_validator.io.calibrations.frame_files.records import FrameFile, Link
from lcc_validator.io.calibrations.frame_files.sensor_frames import is_optical_turn
from lcc_validator.io.calibrations.frame_files.urdf import origin_text
from lcc_validator.io.calibrations.records import Chain
from lcc_validator.io.calibrations.tf_tree import TfTree

Ends = Tuple[str, str]
"""A link's parent and child."""

_HOUSING_M = 0.1  # A sensor's frame lies within this of its housing's, and a link that is no longer is its maker's.


class Mounts:
    """Chooses the link that takes a correction, and keeps the new poses."""

    def __init__(self, file: FrameFile | None, sensor_frames: Iterable[str], named: Sequence[str] = ()) -> None:
        """`file` is where the links are to be written, if anywhere; `named` are the user's choice of joints."""
        self._file, self._named = file, named
        self._sensor_frames = {frame.lstrip("/") for frame in sensor_frames}
        self._stored = {(link.parent, link.child): link for link in file.links} if file else {}
        self._poses: dict[Ends, np.ndarray] = {}

    @property
    def changed(self) -> list[Link]:
        return [Link(self._name(ends), *ends, pose, None) for ends, pose in self._poses.items()]

    def refuse_unknown_joints(self, chains: Collection[Chain]) -> None:
        between = list(dict.fromkeys(ends for chain in chains for ends in route_of(chain)))
        for name in self._named:
            if not any(self._is_called(ends, name) for ends in between):
                known = ", ".join(map(self._name, between)) or "none"
                raise InputError(f"--joint {name} is not among the joints between LiDAR and camera: {known}")

    def of_camera(self, chain: Chain) -> Ends:
        """The nearest link that moves only this camera, and is not merely the turn to optical axes."""

        def is_inner(ends: Ends) -> bool:
            pose = chain.links.pose(*ends)
            return is_optical_turn(pose) and bool(np.linalg.norm(pose[:3, 3]) < _HOUSING_M / 2)

        own = sorted(self._own_links(chain.links, chain.camera_frame, chain.lidar_frame), key=is_inner)
        if chosen := self._chosen(chain, own):
            return chosen
        raise InputError(f"no joint of {chain.links.name} moves only {chain.camera_frame}; name one with --joint")

    def of_lidar(self, chain: Chain) -> Ends | None:
        """The nearest link that moves only this LiDAR. There is none if the cameras hang on its own frame."""

        def is_inner(ends: Ends) -> bool:
            x, y, z = chain.links.pose(*ends)[:3, 3]
            return bool(np.hypot(x, y) < 1e-6 and abs(z) < _HOUSING_M)

        own = sorted(self._own_links(chain.links, chain.lidar_frame, chain.camera_frame), key=is_inner)
        return self._chosen(chain, own)

    def move(self, chain: Chain, link: Ends, change: np.ndarray) -> None:
        """Give a link the pose with which the chain's `T_camera_lidar` becomes `T_camera_lidar @ change`."""
        camera, lidar, links = chain.camera_frame, chain.lidar_frame, chain.links.with_poses(self._poses)
        T_camera_lidar = chain.links.lookup(camera, lidar) @ change
        parent, child = link
        near, far = (child, parent) if link in links.route(parent, lidar) else (parent, child)
        T_far_near = links.lookup(far, camera) @ T_camera_lidar @ links.lookup(lidar, near)
        self._poses[link] = T_far_near if near == child else inverted(T_far_near)

    def change_of(self, chain: Chain) -> np.ndarray:
        """What all the moves so far come to for one chain, in the terms of `move`."""
        frames = chain.camera_frame, chain.lidar_frame
        return inverted(chain.links.lookup(*frames)) @ chain.links.with_poses(self._poses).lookup(*frames)

    def file_content(self) -> bytes:
        assert self._file is not None
        for link in self.changed:
            if not self._can_write((link.parent, link.child)):
                way_out = "; an output that ends in .urdf gets the expanded robot" * bool(self._file.expanded)
                raise InputError(
                    f"{link.name} should have {origin_text(link.T_parent_child)}, "
                    f"but its numbers do not stand in {self._file.path}{way_out}"
                )
        return self._file.with_poses({child: pose for (_, child), pose in self._poses.items()})

    def _own_links(self, links: TfTree, sensor: str, partner: str) -> Iterator[Ends]:
        """From a sensor towards its partner, those that no other sensor reaches that partner through."""
        others = self._sensor_frames.intersection(links.fixed_to(partner)) - {sensor.lstrip("/")}
        shared = {ends for other in others for ends in links.route(partner, other)}
        return (ends for ends in links.route(partner, sensor) if ends not in shared)

    def _chosen(self, chain: Chain, own: Sequence[Ends]) -> Ends | None:
        """The user's choice, else the first that can be written, else the first that the file has at all."""
        named = [ends for ends in (*own, *route_of(chain)) if any(self._is_called(ends, name) for name in self._named)]
        return next(iter([*named, *filter(self._can_write, own), *filter(self._stored.__contains__, own)]), None)

    def _can_write(self, ends: Ends) -> bool:
        return self._file is None or (ends in self._stored and self._stored[ends].edits_for is not None)

    def _name(self, ends: Ends) -> str:
        return self._stored[ends].name if ends in self._stored else ends[1]

    def _is_called(self, ends: Ends, name: str) -> bool:
        return name.lstrip("/") in (self._name(ends), ends[1])


def route_of(chain: Chain) -> list[Ends]:
    return chain.links.route(chain.camera_frame, chain.lidar_frame)
