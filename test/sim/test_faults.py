import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.sim.faults import backwards, with_lens_error
from lcc_validator.sim.rig import EPOCH_S, Rig


@pytest.mark.parametrize(
    ("error", "shift_px"),
    [
        ({}, (0, 0)),
        ({"focal": 0.03}, (6, 3)),
        ({"fy": 0.06}, (0, 6)),
        ({"principal_point_px": (10, -4)}, (10, -4)),
        ({"distortion": 0.1}, (2.648, 1.324)),  # 0.1 r², with r = 223.6 px of a 614.4 px focal length
    ],
)
def test_a_lens_error_moves_a_point_as_its_name_says(error, shift_px):
    true = Rig(lens="rectified").calibration
    pixel = np.array([true.camera.cx + 200, true.camera.cy + 100])
    wrong = with_lens_error(true, **error)
    u, v, _ = wrong.camera.project(np, *true.camera.rays(*pixel[:, None]).T)
    assert np.allclose(np.append(u, v) - pixel, shift_px, atol=0.01)
    assert np.array_equal(wrong.T_camera_lidar, true.T_camera_lidar)


@pytest.mark.parametrize("error", [{"focal": -1}, {"distortion": np.nan}])
def test_impossible_lens_errors_are_refused(error):
    with pytest.raises(InputError):
        with_lens_error(Rig().calibration, **error)


def test_backwards_odometry_has_the_opposite_twist():
    trajectory = Rig(motion="turns").trajectory(2)
    true, wrong = (poses.twist_at(EPOCH_S + 1.5) for poses in (trajectory, backwards(trajectory)))
    assert abs(true.angular_rad_s[2]) > 0.3
    assert np.allclose(wrong.linear_m_s, -true.linear_m_s, atol=0.01)
    assert np.allclose(wrong.angular_rad_s, -true.angular_rad_s, atol=1e-6)
