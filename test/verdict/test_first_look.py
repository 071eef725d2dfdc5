"""Half of the frames may give a pass, and nothing else."""

from dataclasses import replace
from functools import lru_cache

import pytest

from lcc_validator import pipeline
from lcc_validator.frames.source import FrameList
from lcc_validator.geometry.pose import from_vector, transformed
from lcc_validator.progress import showing
from lcc_validator.sim.rig import Rig
from support.verdicts import codes, moving, off_by

pytestmark = pytest.mark.newest
RIG, COUNT = Rig("street", "spin64", motion="turns", size=(480, 270)), 30


class Stages(list):
    def begin(self, stage, count):
        self.append([stage, 0])

    def step(self):
        self[-1][1] += 1


@lru_cache(maxsize=None)
def frames():
    made = list(RIG.frames(COUNT, period_s=0.4))
    return moving(made, [RIG.trajectory(COUNT).twist_at(frame.stamp) for frame in made])


def checked(frames, calibration=RIG.calibration):
    """The result, and how many frames were read at each go."""
    with showing(stages := Stages()):
        result = pipeline.check(FrameList(frames), calibration, pipeline.Options())
    return result, [steps for stage, steps in stages if stage == "reading frames"]


def knocked(which):
    def turned(frame):
        xyz = transformed(from_vector([0, 0, 1, 0, 0, 0]), frame.cloud.xyz.T).T
        return replace(frame, cloud=replace(frame.cloud, xyz=xyz))

    return [turned(frame) if index in which else frame for index, frame in enumerate(frames())]


def test_a_clear_pass_leaves_the_other_frames_unread():
    result, read = checked(frames())

    assert (result.verdict, result.evidence["frames"], read) == ("pass", 17, [17])


def test_a_fault_is_judged_on_all_the_frames_and_none_is_read_twice():
    result, read = checked(frames(), off_by([0, 0, 0.4, 0, 0, 0], RIG.calibration))

    assert (result.verdict, result.evidence["frames"], read) == ("warn", COUNT, [17, 13])


@pytest.mark.parametrize("which", [range(COUNT - 4, COUNT), range(11, 16)], ids=["at the end", "for a while"])
def test_a_short_knock_is_still_found(which):
    assert "calibration_changed" in codes(checked(knocked(which))[0])
