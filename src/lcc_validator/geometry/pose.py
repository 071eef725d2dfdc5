"""Rigid transforms as 4x4 matrices, and their errors along the camera's body axes."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

from lcc_validator.errors import InputError

AXES = ("roll", "pitch", "yaw", "x", "y", "z")
UNITS = ("deg", "deg", "deg", "m", "m", "m")

# Optical axes are x right, y down, z forward; body axes are x forward, y left, z up.
T_BODY_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])

# Rotations typed with two or three decimals stretch an axis by up to about this share.
_MAX_STRETCH = 0.02
_ROUNDING_STRETCH = 1e-5


def rigid(rotation: np.ndarray, translation_m: Sequence[float] | np.ndarray) -> np.ndarray:
    """Join a 3x3 rotation and a translation."""
    transform = np.eye(4)
    transform[:3, :3] = rotation
    transform[:3, 3] = np.ravel(translation_m)
    return transform


def inverted(transform: np.ndarray) -> np.ndarray:
    """The transform that maps the other way."""
    rotation = transform[:3, :3].T
    return rigid(rotation, -rotation @ transform[:3, 3])


def transformed(transform: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Points (..., 3, N) under transforms (..., 4, 4), in the points' own precision."""
    matrix = transform.astype(xyz.dtype, copy=False)
    return matrix[..., :3, :3] @ xyz + matrix[..., :3, 3:]


def lengths(vectors: np.ndarray) -> np.ndarray:
    """The lengths of vectors (3, ...), in a fraction of the time that NumPy's norm takes."""
    x, y, z = vectors
    return np.sqrt(x * x + y * y + z * z)


def from_vector(vector: Sequence[float] | np.ndarray) -> np.ndarray:
    """The transform of six numbers: a rotation vector in degrees, then a translation in metres."""
    values = np.asarray(vector, float)
    return rigid(cv2.Rodrigues(np.radians(values[:3]))[0], values[3:])


def to_vector(transform: np.ndarray) -> np.ndarray:
    """The inverse of `from_vector`."""
    turn = cv2.Rodrigues(np.ascontiguousarray(transform[:3, :3]))[0].ravel()
    return np.concatenate([np.degrees(turn), transform[:3, 3]])


def from_quaternion(xyzw: Sequence[float] | np.ndarray, translation_m: Sequence[float] | np.ndarray) -> np.ndarray:
    """The transform of a quaternion in ROS order and a translation."""
    quaternion = np.asarray(xyzw, float)
    length = float(np.linalg.norm(quaternion))
    if not abs(length - 1) <= _MAX_STRETCH:
        raise InputError(f"the quaternion has length {length:.4g}, not 1")
    axis, w = quaternion[:3], quaternion[3]
    sine = np.linalg.norm(axis)
    turn = axis * (2 * np.arctan2(sine, w) / sine) if sine else axis
    return rigid(cv2.Rodrigues(turn)[0], translation_m)


def to_quaternion(transform: np.ndarray) -> np.ndarray:
    """A transform's rotation as x, y, z, w, with w not negative."""
    turn = np.radians(to_vector(transform)[:3])
    angle = np.linalg.norm(turn)
    return np.append(turn * 0.5 * np.sinc(angle / (2 * np.pi)), np.cos(angle / 2))


def from_rpy(rpy_rad: Sequence[float] | np.ndarray, translation_m: Sequence[float] | np.ndarray) -> np.ndarray:
    """The transform of roll, pitch and yaw about the fixed x, y and z axes, as in URDF and tf, and a translation."""
    roll, pitch, yaw = (cv2.Rodrigues(turn)[0] for turn in np.diag(np.asarray(rpy_rad, float)))
    return rigid(yaw @ pitch @ roll, translation_m)


def to_rpy(transform: np.ndarray) -> np.ndarray:
    """A transform's roll, pitch and yaw in radians."""
    # A camera's axes put the pitch near 90 degrees, where yaw is ill-defined: roll takes up whatever yaw leaves.
    yaw = np.arctan2(transform[1, 0], transform[0, 0])
    rest = from_rpy((0, 0, -yaw), (0, 0, 0)) @ transform
    return np.array([np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw])


def perturbed(T_camera_lidar: np.ndarray, error: Sequence[float] | np.ndarray) -> np.ndarray:
    """The extrinsic that is off from the given one by `error`, in the order and units of `AXES`."""
    return T_BODY_OPTICAL.T @ from_vector(error) @ T_BODY_OPTICAL @ T_camera_lidar


def pose_error(candidate: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """How far one extrinsic is off from another: `perturbed(reference, result)` is the candidate."""
    return to_vector(T_BODY_OPTICAL @ candidate @ inverted(reference) @ T_BODY_OPTICAL.T)


def angle_and_distance(error: np.ndarray) -> np.ndarray:
    """The size of an error along `AXES`, in degrees and metres."""
    return np.linalg.norm(error.reshape(2, 3), axis=1)


def as_rigid(matrix: np.ndarray) -> np.ndarray:
    """Check a 3x4 or 4x4 matrix from outside, and square up a rotation that rounding has bent."""
    matrix = np.asarray(matrix, float)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise InputError(f"a transform is 3x4 or 4x4, not {'x'.join(map(str, matrix.shape))}")
    if not np.isfinite(matrix).all():
        raise InputError("the transform holds a value that is not a finite number")
    if len(matrix) == 4 and not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-6):
        raise InputError(f"the transform's last row is {matrix[3].tolist()}, not 0 0 0 1 (is it transposed?)")
    rotation = matrix[:3, :3]
    left, stretch, right = np.linalg.svd(rotation)
    worst, determinant = np.abs(stretch - 1).max(), np.linalg.det(rotation)
    if worst > _MAX_STRETCH or determinant < 0:
        fault = "scales or shears" if worst > _MAX_STRETCH else "mirrors"
        raise InputError(f"not a rigid transform: its rotation {fault} (determinant {determinant:.4g})")
    return rigid(left @ right if worst > _ROUNDING_STRETCH else rotation, matrix[:3, 3])
