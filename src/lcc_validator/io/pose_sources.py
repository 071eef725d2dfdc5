"""Choosing the LiDAR's poses among tf and odometry topics, live or in a bag."""

from __future__ import annotations

from typing import Callable, Iterable, NamedTuple

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.io.calibrations.tf_tree import TfTree


class PoseSource(NamedTuple):
    name: str
    odometry: TfTree | None = None
    """A topic's poses; None where the motion is that of tf itself."""


TF = PoseSource("tf")


class Choice(NamedTuple):
    trajectory: Trajectory | None
    source: str
    """The name of the source that gave it, or the empty string."""
    refusals: list[str]
    """A sentence for each source that was tried before and has poses that cannot serve."""


def first_usable(
    sources: Iterable[PoseSource], tf: TfTree, lidar_frame: str, covers_clouds: Callable[[Trajectory], bool]
) -> Choice:
    """The LiDAR's poses from the first source that tf ties to it, and that has them at the clouds' times."""
    refusals: list[str] = []
    for source in sources:
        try:
            found = tf.trajectory(lidar_frame, source.odometry)
        except InputError as error:
            fault = str(error)
        else:
            if found and covers_clouds(found):
                return Choice(found, source.name, refusals)
            if found is None and source is TF:  # On many rigs tf has fixed links alone.
                continue
            fault = (
                "it has gaps, or is on another clock than the clouds" if found else "tf does not tie it to the LiDAR"
            )
        refusals.append(f"the motion in {source.name} is not used: {fault}")
    return Choice(None, "", refusals)
