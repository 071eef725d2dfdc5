from dataclasses import replace

import cv2
import numpy as np
import pytest

from lcc_validator import check_frames
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.findings.quality import quality_findings
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import none_judged
from support.verdicts import RIG, codes, drive, features_of

SPOILT = {
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), 3),
    "dark": lambda image: image // 30,
    "blank": np.zeros_like,
}


def messages(frames, calibration):
    """By code, where nothing could be judged."""
    features = features_of(frames, calibration)
    return {found.code: found.message for found in quality_findings(Result(calibration, none_judged("", "")), features)}


def test_good_data_are_not_blamed():
    assert not messages(drive()[0][:2], RIG.calibration)


def test_blank_images_of_a_blank_wall_are_the_fault_of_the_scene():
    wall = Rig("wall", motion="standing", size=RIG.size)

    assert set(messages([wall.frame()], wall.calibration)) == {"poor_scene"}


@pytest.mark.parametrize("fault", SPOILT)
def test_spoilt_real_images_are_named(kitti, fault):
    frames, reference = kitti

    found = messages([replace(frame, image=SPOILT[fault](frame.image)) for frame in frames[:2]], reference)

    assert set(found) == {"poor_images"} and fault in found["poor_images"]


@pytest.mark.slow
def test_a_real_scene_with_nothing_near(kitti):
    frames, reference = kitti
    far = [replace(f, cloud=f.cloud.select(np.linalg.norm(f.cloud.xyz, axis=1) > 25)) for f in frames]

    result = check_frames(far, reference)

    assert (result.verdict, codes(result)) == ("inconclusive", {"poor_scene"})
    assert "near objects" in result.findings[0].message
