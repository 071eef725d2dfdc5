from dataclasses import replace

import numpy as np
import pytest

from lcc_validator.alignment.features import extract
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.source import FrameList
from lcc_validator.io.bag_writer import write_bag
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import EPOCH_S, Rig

SMALL = Rig("room", "spin16", size=(320, 180))


def gathered(path, rig, max_frames=50):
    with open_recording(path) as recording:
        for _ in range(2):  # Reading again gives the same, and counts no damage twice.
            features = list(recording.reduced(lambda frame: extract(frame, rig.calibration), max_frames))
        return features, recording.skipped


def written(folder, rig, count):
    write_folder(folder / "set", rig.frames(count), rig.calibration)
    return folder / "set"


@pytest.mark.parametrize(("motion", "merged"), [("standing", True), ("straight", False)])
def test_a_rosette_is_accumulated_only_while_standing(tmp_path, motion, merged):
    rig = replace(SMALL, lidar="rosette", motion=motion)

    features, _ = gathered(written(tmp_path, rig, 6), rig)

    assert [frame.sweep.accumulated for frame in features] == [merged] * (3 if merged else 6)


def test_frames_are_picked_from_all_over_and_get_their_motion_from_the_scans(tmp_path):
    features, _ = gathered(written(tmp_path, SMALL, 9), SMALL, max_frames=3)

    assert len(features) == 3 and int(features[-1].name) - int(features[0].name) >= 4
    for frame in features:
        np.testing.assert_allclose(frame.twist.linear_m_s, [2.3, 0, 0], atol=0.3)


def test_recorded_odometry_comes_before_the_scans(tmp_path):
    poses = SMALL.trajectory(1)
    poses.T_world_lidar[:, :3, 3] *= 1.04  # Too little for the scans to object to, and enough to tell the two apart.
    write_bag(tmp_path / "a.bag", SMALL.frames(2), SMALL.calibration, poses)

    features, _ = gathered(tmp_path / "a.bag", SMALL)

    np.testing.assert_allclose(features[0].twist.linear_m_s, poses.twist_at(EPOCH_S).linear_m_s, atol=1e-4)


def test_odometry_that_the_scans_contradict_is_left_with_a_note(tmp_path):
    standing = replace(SMALL, motion="standing")
    write_bag(tmp_path / "a.bag", standing.frames(2), standing.calibration, SMALL.trajectory(1))

    with open_recording(tmp_path / "a.bag") as recording:
        assert all(recording.reduced(lambda frame: frame.twist.standing, 50))
        (note,) = recording.motion_notes()

    assert "not used" in note and "2.3 m/s where the scans show 0.0" in note


@pytest.mark.parametrize(
    ("cloud_stamps", "exposure", "exact"), [((5, 5), None, True), ((5, 6), None, False), ((5, 5), 5.0, False)]
)
def test_a_lists_clock_is_exact_only_without_stamps(cloud_stamps, exposure, exact):
    image, xyz = np.zeros((4, 4, 3), np.uint8), np.ones((4, 3), np.float32)
    assert FrameList(Frame(image, Cloud(xyz, stamp=stamp), exposure) for stamp in cloud_stamps).exact_clock == exact


def test_a_damaged_frame_is_skipped_and_all_damaged_is_an_error(tmp_path):
    folder = written(tmp_path, SMALL, 3)
    first, *others = sorted((folder / "images").iterdir())
    first.write_bytes(b"not a picture")

    features, skipped = gathered(folder, SMALL)

    assert (len(features), sum(skipped.values())) == (2, 1)
    for image in others:
        image.write_bytes(b"not a picture")
    for max_frames in (50, 1):
        with pytest.raises(InputError, match=r"\.png"):
            gathered(folder, SMALL, max_frames=max_frames)
