"""Files that hold a robot's frames, and not one extrinsic: URDF, xacro, launch files and Autoware's."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Callable

from lcc_validator.errors import InputError, blaming
from lcc_validator.io.calibrations.frame_files import autoware, launch, urdf, xacro
from lcc_validator.io.calibrations.frame_files.records import FrameFile
from lcc_validator.io.calibrations.frame_files.sensor_frames import chain_in
from lcc_validator.io.calibrations.frame_files.xml_source import parse_xml
from lcc_validator.io.calibrations.records import Contents, Format, Source


def _is_xml(source: Source) -> bool:
    return source.text.lstrip().startswith("<")


def _is_autoware(source: Source) -> bool:
    return autoware.is_autoware(source.document)


def read_frame_file(path: Path) -> FrameFile | None:
    """With where its numbers stand; None if it is a file of another kind."""
    with blaming(path):
        source = Source.read(path)
        if _is_xml(source):
            return _from_xml(source)
        try:
            holds_frames = _is_autoware(source)
        except InputError:  # A table of numbers is no YAML.
            return None
        return _from_autoware(source) if holds_frames else None


def _from_xml(source: Source) -> FrameFile:
    content = source.content
    root = parse_xml(content)
    if root.tag == "launch":
        file = FrameFile(source.path, content, launch.links_in(root))
    elif root.tag != "robot":
        raise InputError(
            f"its root is <{root.tag[:30]}>, and not the <robot> of a URDF or the <launch> of a launch file"
        )
    elif xacro.needs_expanding(root):
        file = xacro.read_xacro(source.path, content, root)
    else:
        file = FrameFile(source.path, content, list(map(urdf.link_of, urdf.joints(root))))
    if not file.links:
        raise InputError("it starts no static_transform_publisher" if root.tag == "launch" else "it has no joint")
    return file


def _from_autoware(source: Source) -> FrameFile:
    return FrameFile(source.path, source.content, autoware.links_in(source.document, source.content))


def _contents(read: Callable[[Source], FrameFile], source: Source) -> Contents:
    """With an extrinsic too, for uses without frame names, if the file leaves no doubt which is meant."""
    file = read(source)
    tree = file.tree()
    try:
        chain = chain_in(tree, source.camera)
        ends = chain.camera_frame, chain.lidar_frame
        extrinsic, remark = tree.lookup(*ends), tree.describe(*ends)
    except InputError as error:
        extrinsic, remark = None, str(error)
    return Contents(extrinsic, remark=remark, files=file.included, links=tree)


XML_FORMATS = (Format("a robot's frames", _is_xml, partial(_contents, _from_xml)),)
YAML_FORMATS = (Format("Autoware's frames", _is_autoware, partial(_contents, _from_autoware)),)
