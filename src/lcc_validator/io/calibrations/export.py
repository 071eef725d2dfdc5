"""A calibration in the forms that other programs take."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

import numpy as np
import yaml

from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Camera
from lcc_validator.geometry.lens import FisheyeLens, PinholeLens
from lcc_validator.geometry.pose import inverted, to_quaternion, to_rpy
from lcc_validator.io.calibrations.camera_files import FAST_LIVO2_LENSES
from lcc_validator.io.calibrations.intrinsics import Intrinsics
from lcc_validator.io.document import list_text, number_text


@dataclass(frozen=True, eq=False)
class Joint:
    """A link of a tf tree: the child's pose in the parent."""

    parent: str
    child: str
    T_parent_child: np.ndarray

    def __post_init__(self) -> None:
        for frame in (self.parent, self.child):
            # ROS would take the last two for an option and a remapping, however they are quoted.
            if not frame.strip() or not frame.isprintable() or frame.startswith("-") or ":=" in frame:
                raise InputError(f"{frame!r} cannot be the name of a frame")
        if self.parent == self.child:
            raise InputError(f"the LiDAR and the camera need two frames, but both are called {self.parent!r}")

    def reversed(self) -> Joint:
        """The same link with parent and child exchanged."""
        return Joint(self.child, self.parent, inverted(self.T_parent_child))


def static_transform_publisher(joint: Joint) -> str:
    """The command for ROS 1. A quaternion, because its other form takes yaw first, against every habit."""
    words = ["rosrun", "tf2_ros", "static_transform_publisher", *_pose_words(joint), joint.parent, joint.child]
    return shlex.join(words) + "\n"


def static_transform_publisher_ros2(joint: Joint) -> str:
    """The command for ROS 2."""
    flags = ("--x", "--y", "--z", "--qx", "--qy", "--qz", "--qw", "--frame-id", "--child-frame-id")
    pairs = zip(flags, [*_pose_words(joint), joint.parent, joint.child])
    return f"ros2 run tf2_ros static_transform_publisher {shlex.join(word for pair in pairs for word in pair)}\n"


def urdf(joint: Joint) -> str:
    """A fixed joint."""
    xyz, rpy = (" ".join(_rounded(values)) for values in (joint.T_parent_child[:3, 3], to_rpy(joint.T_parent_child)))
    return (
        f'<joint name={quoteattr(f"{joint.parent}_to_{joint.child}")} type="fixed">\n'
        f"  <parent link={quoteattr(joint.parent)}/>\n"
        f"  <child link={quoteattr(joint.child)}/>\n"
        f'  <origin xyz="{xyz}" rpy="{rpy}"/>\n'
        "</joint>\n"
    )


def camera_info(intrinsics: Intrinsics, name: str) -> str:
    """The YAML that camera_info_manager loads."""
    camera, rectification = intrinsics.camera, intrinsics.rectification
    if camera.size is None:
        raise InputError("camera_info needs the image size, which the file lacks; give --image-size WIDTHxHEIGHT")
    if not isinstance(camera.lens, (PinholeLens, FisheyeLens)):
        raise InputError(f"ROS's camera_info has no {camera.lens.model} model; --to lcc keeps it")
    if rectification and rectification.camera.size not in (None, camera.size):
        rectification = None  # CameraInfo has one size for both images, so it cannot describe this one.
    terms = camera.lens.coefficients
    K_rectified = rectification.camera.K if rectification else camera.K
    matrices = {
        "camera_matrix": camera.K,
        "distortion_coefficients": np.array([(terms + (0.0,))[:5] if camera.lens.model == "plumb_bob" else terms]),
        "rectification_matrix": rectification.rotation if rectification else np.eye(3),
        "projection_matrix": np.column_stack([K_rectified, K_rectified @ intrinsics.shift_m]),
    }
    document = {"image_width": camera.size[0], "image_height": camera.size[1], "camera_name": name}
    document["distortion_model"] = camera.lens.model
    for key, values in matrices.items():
        document[key] = {"rows": len(values), "cols": values.shape[1], "data": (values + 0.0).ravel().tolist()}
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=120)


def fast_livo2(T_camera_lidar: np.ndarray, camera: Camera | None, time_offset_s: float = 0.0) -> str:
    """Rcl and Pcl, any time offset, and the camera file's keys where they can hold the camera."""
    lines = ["extrin_calib:", f"  Rcl: {list_text(T_camera_lidar[:3, :3], indent=7)}"]
    lines.append(f"  Pcl: {list_text(T_camera_lidar[:3, 3])}")
    if time_offset_s:
        lines += ["", "time_offset:", f"  img_time_offset: {number_text(time_offset_s)}"]
    if camera:
        lines += ["", *_fast_livo2_camera(camera)]
    return "\n".join(lines) + "\n"


def _fast_livo2_camera(camera: Camera) -> list[str]:
    if not isinstance(camera.lens, (PinholeLens, FisheyeLens)):
        return [f"# The camera is left out: FAST-LIVO2's camera file is written for no {camera.lens.model} lens."]
    if camera.skew or any(camera.lens.coefficients[4:]):
        return ["# The camera is left out: FAST-LIVO2 has no skew and only four distortion coefficients."]
    if camera.size is None:
        return ["# The camera is left out: its image size is unknown (see --image-size)."]
    name = "EquidistantCamera" if camera.lens.model == "equidistant" else "Pinhole"
    values = {"scale": 1.0, "cam_fx": camera.fx, "cam_fy": camera.fy, "cam_cx": camera.cx, "cam_cy": camera.cy}
    values.update(zip(FAST_LIVO2_LENSES[name][1], camera.lens.coefficients))
    head = ["# For the camera file.", f"cam_model: {name}", f"cam_width: {camera.size[0]}"]
    return [*head, f"cam_height: {camera.size[1]}", *(f"{key}: {number_text(value)}" for key, value in values.items())]


def _pose_words(joint: Joint) -> list[str]:
    return _rounded(np.concatenate([joint.T_parent_child[:3, 3], to_quaternion(joint.T_parent_child)]))


def _rounded(values: np.ndarray) -> list[str]:
    return [np.format_float_positional(value + 0.0, trim="-") for value in np.round(values, 9)]
