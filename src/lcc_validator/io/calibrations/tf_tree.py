"""The frames of tf, gathered from messages of any ROS without ROS itself."""

from __future__ import annotations

from array import array
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, NamedTuple, Tuple

import numpy as np

from lcc_validator.errors import InputError, blaming
from lcc_validator.frames.motion import Trajectory
from lcc_validator.geometry.pose import from_quaternion, inverted, to_quaternion

# A link whose numbers stay within this (0.1 mm, about 0.01 degrees) is fixed, whichever topic it comes on.
_STILL = 1e-4
_MAX_FRAMES_NAMED = 12
# Messages of two publishers may overtake one another. A stamp that goes back by more shows a clock that was reset.
_REORDERED_S = 0.5


class LinkSample(NamedTuple):
    """The pose of a child frame in its parent at one time, as x y z qx qy qz qw."""

    parent: str
    child: str
    stamp_s: float
    pose: tuple[float, ...]


@dataclass(eq=False)
class _Link:
    """The pose of a child frame in its parent. A pose is x y z qx qy qz qw."""

    parent: str
    child: str
    pose: tuple[float, ...]
    static: bool = False
    moves: bool = False
    changed: bool = False
    """A static link that was published again with other numbers."""
    samples: array[float] = field(default_factory=lambda: array("d"))
    """Rows of a stamp and a pose, end to end."""

    def __str__(self) -> str:
        return f"{self.parent} -> {self.child}"

    def differs_from(self, pose: tuple[float, ...]) -> bool:
        old, new = self.pose, pose
        if old == new:  # The usual case on a busy /tf, and ten times as quick.
            return False
        sign = 1 if sum(a * b for a, b in zip(old[3:], new[3:])) >= 0 else -1  # q and -q are one rotation.
        signs = (1, 1, 1, sign, sign, sign, sign)
        return not all(abs(a - s * b) <= _STILL for a, s, b in zip(old, signs, new))

    def matrix(self) -> np.ndarray:
        with blaming(f"the tf link {self}"):
            if not np.isfinite(self.pose).all():
                raise InputError("it holds a value that is not a finite number")
            return from_quaternion(self.pose[3:], self.pose[:3])

    def history(self) -> np.ndarray:
        """The valid samples by rising stamp."""
        rows = np.array(self.samples).reshape(-1, 8)
        rows = rows[np.isfinite(rows).all(axis=1) & rows[:, 4:].any(axis=1)]
        return rows[np.unique(rows[:, 0], return_index=True)[1]]

    def keep_newest(self, span_s: float, most: int) -> None:
        stamps = np.array(self.samples[::8])
        if len(stamps) > 1:
            too_old = np.flatnonzero(stamps < stamps[-1] - span_s)
            before_a_reset = np.flatnonzero(np.diff(stamps) < -_REORDERED_S)
            last_dropped = max(-1, len(stamps) - most - 1, *too_old[-1:], *before_a_reset[-1:])
            del self.samples[: 8 * (last_dropped + 1)]


# A link, and whether it is walked from child to parent.
_Step = Tuple[_Link, bool]


class TfTree:
    """Every link seen so far. Without `history` only the latest state is kept, so memory stays flat."""

    def __init__(self, history: bool = True, name: str = "tf") -> None:
        self.name = name
        """Where the links are from: `tf`, or a file's full path."""
        self._history = history
        self._links: dict[tuple[str, str], _Link] = {}

    def __len__(self) -> int:
        """The number of links."""
        return len(self._links)

    def add(self, message: Any, static: bool) -> None:
        """Take in a TFMessage. Static links add up over all messages; the latest value of each counts."""
        for stamped in message.transforms:
            header, pose = stamped.header, _numbers(stamped.transform)
            self.add_sample(LinkSample(header.frame_id, stamped.child_frame_id, seconds(header.stamp), pose), static)

    def add_sample(self, sample: LinkSample, static: bool) -> None:
        """Take in one transform of a TFMessage."""
        link = self._link(sample)
        if static:
            link.changed |= link.differs_from(sample.pose)
            link.pose, link.static = sample.pose, True
        else:
            self._record(link, sample)

    def add_pose(self, parent: str, child: str, stamp_s: float, pose: Any) -> None:
        """`add_odometry` for a Pose or Transform."""
        self.add_odometry(LinkSample(parent, child, stamp_s, _numbers(pose)))

    def add_odometry(self, sample: LinkSample) -> None:
        """Take in a pose from odometry, which never counts as a fixed link."""
        link = self._link(sample)
        link.moves = True
        self._record(link, sample)

    def keep_newest(self, span_s: float, most: int) -> None:
        """Cut each link's history to its last seconds, to so many samples, and to those since its clock was reset."""
        for link in self._links.values():
            link.keep_newest(span_s, most)

    def lookup(self, target: str, source: str) -> np.ndarray:
        """`T_target_source`, over links that do not move."""
        T_target_source = np.eye(4)
        for link, upwards in self._fixed_route(target, source):
            T_target_source = (link.matrix() if upwards else inverted(link.matrix())) @ T_target_source
        return T_target_source

    def describe(self, target: str, source: str) -> str:
        """The frames that `lookup` passes through, and what is doubtful on the way."""
        route = self._fixed_route(target, source)
        frames = [_plain(source), *(link.parent if upwards else link.child for link, upwards in route)]
        doubts = []
        for link, _ in route:
            if link.changed:
                doubts.append(f"{link} was published with several values and the last is used")
            if any(other.child == link.child and other is not link for other in self._links.values()):
                doubts.append(f"{link.child} has more than one parent")
        return " > ".join(frames) + (f" ({'; '.join(dict.fromkeys(doubts))})" if doubts else "")

    def completed(self, target: str, source: str, published: Callable[[], TfTree]) -> TfTree:
        """With the published links that lead on to frames which it lacks, as a driver's do to its optical frame."""
        frames, placed = set(self.frames), {child for _, child in self._links}
        if {_plain(target), _plain(source)} <= frames:
            return self
        others = published()._links.items()
        whole = TfTree(name=self.name)
        whole._links = {key: link for key, link in others if link.child not in placed and not frames >= set(key)}
        whole._links.update(self._links)
        if self._links.keys().isdisjoint(whole.route(target, source)):  # That would be a verdict on tf.
            raise InputError(f"{self.name} has none of the links between {_plain(source)} and {_plain(target)}")
        return whole

    @property
    def links(self) -> list[tuple[str, str]]:
        """Each as its parent and its child."""
        return list(self._links)

    @property
    def frames(self) -> list[str]:
        return list(dict.fromkeys(frame for key in self._links for frame in key))

    def pose(self, parent: str, child: str) -> np.ndarray:
        """`T_parent_child` of one link."""
        return self._links[parent, child].matrix()

    def route(self, target: str, source: str) -> list[tuple[str, str]]:
        """The links that `lookup` passes through, from the source on."""
        return [(link.parent, link.child) for link, _ in self._fixed_route(target, source)]

    def with_poses(self, poses: Mapping[tuple[str, str], np.ndarray]) -> TfTree:
        """A copy in which these links have another `T_parent_child`."""
        other = TfTree(name=self.name)
        other._links = dict(self._links)
        for key, pose in poses.items():
            other._links[key] = _Link(*key, (*pose[:3, 3].tolist(), *to_quaternion(pose).tolist()), static=True)
        return other

    def fixed_to(self, frame: str) -> list[str]:
        """The frames that `lookup` can reach from this one, itself first."""
        return list(self._routes(frame, fixed_only=True))

    def trajectory(self, frame: str, odometry: TfTree | None = None) -> Trajectory | None:
        """A frame's poses in the odometry frame, else in the farthest that it moves in; None if none is known.

        With a tree of an odometry topic's poses, they are in that topic's frame, and tf only ties this frame to them.
        """
        routes = self._routes(frame, fixed_only=False) if odometry is None else self._routes_over(odometry, frame)
        worlds = [name for name, route in routes.items() if route and route[-1][0].moves and route[-1][1]]
        if not worlds:
            return None
        # Odometry is smooth, whereas the pose in a map jumps with each correction.
        route = routes[next((name for name in worlds if "odom" in name.lower()), worlds[-1])]
        histories = {link: link.history() for link, _ in route if link.moves}
        stamps = _common_stamps([rows[:, 0] for rows in histories.values()])
        if len(stamps) < 2:
            return None
        poses = np.eye(4)
        for link, upwards in route:
            step = _poses_at(histories[link], stamps) if link.moves else link.matrix()
            poses = (step if upwards else np.linalg.inv(step)) @ poses
        return Trajectory(stamps, poses)

    def _link(self, sample: LinkSample) -> _Link:
        key = _plain(sample.parent), _plain(sample.child)
        if key not in self._links:
            self._links[key] = _Link(*key, sample.pose)
        return self._links[key]

    def _record(self, link: _Link, sample: LinkSample) -> None:
        link.moves = link.moves or link.differs_from(sample.pose)
        if self._history:
            if not link.moves:
                del link.samples[8:]  # While it stands, the first and the latest sample say it all.
            link.samples.extend((sample.stamp_s, *sample.pose))

    def _routes_over(self, odometry: TfTree, start: str) -> dict[str, list[_Step]]:
        """The ways to the odometry's own frames. Those that tf has may be another estimator's, and are not mixed in."""
        worlds, joined = {parent for parent, _ in odometry._links}, TfTree()
        joined._links = {key: link for key, link in self._links.items() if worlds.isdisjoint(key)}
        joined._links.update(odometry._links)
        return {name: route for name, route in joined._routes(start, fixed_only=False).items() if name in worlds}

    def _routes(self, start: str, *, fixed_only: bool) -> dict[str, list[_Step]]:
        """The shortest way to every frame within reach, nearest first. Links are walked either way."""
        steps = defaultdict(list)
        for link in self._links.values():
            if not (fixed_only and link.moves):
                steps[link.child].append((link.parent, (link, True)))
                steps[link.parent].append((link.child, (link, False)))
        routes: dict[str, list[_Step]] = {_plain(start): []}
        queue = deque(routes)
        while queue:
            frame = queue.popleft()
            for neighbour, step in steps[frame]:
                if neighbour not in routes:
                    routes[neighbour] = [*routes[frame], step]
                    queue.append(neighbour)
        return routes

    def _fixed_route(self, target: str, source: str) -> list[_Step]:
        target, source = _plain(target), _plain(source)
        route = self._routes(source, fixed_only=True).get(target)
        if route is not None:
            return route
        route = self._routes(source, fixed_only=False).get(target)
        if route is not None:
            moving = ", ".join(str(link) for link, _ in route if link.moves)
            raise InputError(f"{self.name} has no fixed transform from {source} to {target}: {moving} moves")
        sides = "; ".join(self._surroundings(frame) for frame in (source, target))
        hint = "" if any(link.static for link in self._links.values()) else "; nothing came on /tf_static"
        raise InputError(f"{self.name} has no link between {source} and {target}: {sides}{hint}")

    def _surroundings(self, frame: str) -> str:
        others = list(self._routes(frame, fixed_only=False))[1:]
        more = ", ..." if len(others) > _MAX_FRAMES_NAMED else ""
        return f"{frame} reaches only {', '.join(others[:_MAX_FRAMES_NAMED])}{more}" if others else f"{frame} is absent"


def _numbers(message: Any) -> tuple[float, ...]:
    """Those of a Pose or a Transform."""
    is_pose = hasattr(message, "position")
    t, q = (message.position, message.orientation) if is_pose else (message.translation, message.rotation)
    return t.x, t.y, t.z, q.x, q.y, q.z, q.w


def _plain(frame: str) -> str:
    """tf2 drops the leading slash that older drivers still write."""
    return frame.lstrip("/")


def seconds(stamp: Any) -> float:
    """A stamp of either ROS."""
    return stamp.secs + stamp.nsecs * 1e-9 if hasattr(stamp, "secs") else stamp.sec + stamp.nanosec * 1e-9


def _common_stamps(series: list[np.ndarray]) -> np.ndarray:
    """The stamps of the densest series, for as long as all of them run."""
    if min(map(len, series)) < 2:
        return np.empty(0)
    stamps = max(series, key=len)
    return stamps[(stamps >= max(s[0] for s in series)) & (stamps <= min(s[-1] for s in series))]


def _poses_at(history: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation, Slerp  # Slow to import, and few runs need it.

    turns = Slerp(history[:, 0], Rotation.from_quat(history[:, 4:]))(stamps)
    poses = np.tile(np.eye(4), (len(stamps), 1, 1))
    for axis, unit in enumerate(np.eye(3)):  # SciPy's call for matrices has another name on Noetic.
        poses[:, :3, axis] = turns.apply(unit)
        poses[:, axis, 3] = np.interp(stamps, history[:, 0], history[:, 1 + axis])
    return poses
