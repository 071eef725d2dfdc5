import pytest

from lcc_validator.io.recording import open_recording


@pytest.fixture(scope="session")
def kitti(shared_data):
    """Six real street scenes, and their reference calibration."""
    with open_recording(shared_data / "kitti_scenes") as recording:
        return list(recording.frames(recording.spread(6))), recording.calibration()
