import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.geometry import pose

POSE = pose.from_vector([20, -100, 45, 0.3, -0.2, 1.5])


def test_the_error_reads_back_a_disturbance():
    error = [1, -2, 3, 0.1, -0.2, 0.3]
    assert pose.pose_error(pose.perturbed(POSE, error), POSE) == pytest.approx(error)


def test_yaw_turns_points_left_and_x_moves_them_forward():
    turned = pose.perturbed(np.eye(4), [0, 0, 90, 0, 0, 0]) @ [0, 0, 1, 1]
    moved = pose.perturbed(np.eye(4), [0, 0, 0, 2, 0, 0]) @ [0, 0, 1, 1]
    assert turned == pytest.approx([-1, 0, 0, 1])
    assert moved == pytest.approx([0, 0, 3, 1])


@pytest.mark.parametrize("transform", [POSE, np.eye(4), np.diag([-1.0, -1, 1, 1])])
def test_quaternions_round_trip(transform):
    assert pose.from_quaternion(pose.to_quaternion(transform), transform[:3, 3]) == pytest.approx(transform)


def test_a_rotation_slightly_off_orthonormal_is_squared_up():
    bent = POSE @ np.diag([0.9966, 1, 1, 1])
    assert pose.as_rigid(bent) == pytest.approx(POSE)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [(POSE @ np.diag([1, 1, -1, 1]), "mirrors"), (POSE @ np.diag([1.1, 1, 1, 1]), "scales"), (POSE.T, "transposed")],
)
def test_what_is_not_rigid_is_refused(matrix, cause):
    with pytest.raises(InputError, match=cause):
        pose.as_rigid(matrix)
