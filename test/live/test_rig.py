from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry.pose import perturbed
from lcc_validator.io.calibration_file import read_calibration
from support.hosts import rig_and_host


def saved(rig):
    """The last word of the new file's name, and its extrinsic."""
    path = Path(rig.save())
    return path.stem.rpartition("_")[2], pytest.approx(read_calibration(path).T_camera_lidar, abs=1e-6)


def test_what_is_saved_is_what_is_shown(tmp_path):
    rig, _ = rig_and_host(tmp_path)
    loaded = rig.view.calibration.T_camera_lidar
    assert saved(rig) == ("unchanged", loaded)

    refined = perturbed(loaded, [1, 0, 0, 0, 0, 0])
    rig.save_refined(replace(rig.view.calibration, T_camera_lidar=refined))
    assert saved(rig) == ("refined", refined) and np.array_equal(rig.view.nudged.T_camera_lidar, loaded)

    rig.configure(replace(rig.settings, nudge_yaw=2.0))
    assert rig.previewed is None and saved(rig) == ("nudged", perturbed(loaded, [0, 0, 2, 0, 0, 0]))


def test_a_reload_that_fails_changes_nothing(tmp_path):
    rig, host = rig_and_host(tmp_path)
    view = rig.view
    host.parameters["calibration_file"] = tmp_path / "missing.yaml"
    with pytest.raises(InputError, match=r"missing\.yaml"):
        rig.reload()
    assert rig.view is view
