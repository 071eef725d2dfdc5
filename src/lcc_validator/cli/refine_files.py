"""The files that `lcc refine` writes for one recording."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping

from lcc_validator.errors import InputError
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.calibrations.frame_files.launch import launch_text
from lcc_validator.io.calibrations.frame_files.records import FrameFile
from lcc_validator.io.calibrations.mounts import Mounts
from lcc_validator.io.output_kinds import COMMENT_BY_SUFFIX, XML_COMMENT, Seal
from lcc_validator.io.outputs import UNMARKED, Outputs
from lcc_validator.io.pictures import picture_bytes
from lcc_validator.report.pictures import before_after
from lcc_validator.rig_refinement import RefinedPair

YAML_SUFFIXES = (".yaml", ".yml")

_XML_SUFFIXES = (".urdf", ".xacro", ".launch", ".xml")
_CALIBRATION_SEAL, _PICTURE_SEAL = Seal("lcc refine"), Seal("lcc refine", COMMENT_BY_SUFFIX[".png"])
_LAUNCH_SEAL = Seal("lcc refine", XML_COMMENT)


class RefineFiles:
    """A copy of the user's file of frames, or else a calibration for each camera; and what goes beside them."""

    def __init__(self, output: Path, frames: FrameFile | None) -> None:
        """`frames` is the file that the calibration is from, if it is one of frames."""
        self.output = output
        self.frames = _to_copy(frames, output)
        self._names = {"": ""}

    def claim(self, outputs: Outputs) -> None:
        """What is known before the recording is opened. A copy that is byte for byte has no room for a seal."""
        outputs.claim(self.output, UNMARKED if self.frames else _CALIBRATION_SEAL.kind)
        outputs.claim(self._picture(self.output), _PICTURE_SEAL.kind)

    def claim_for(self, outputs: Outputs, file_names: Mapping[str, str], *, has_links: bool) -> None:
        """The rest, given `RecordedRig.file_names`."""
        self._names = {name: f"_{word}" * (len(file_names) > 1) for name, word in file_names.items()}
        for name in file_names if len(file_names) > 1 else ():
            outputs.claim(self._picture(self.calibration(name)), _PICTURE_SEAL.kind)
            if not self.frames:
                outputs.claim(self.calibration(name), _CALIBRATION_SEAL.kind)
        if has_links and not self.frames:
            outputs.claim(self._launch, _LAUNCH_SEAL.kind)

    def calibration(self, name: str) -> Path:
        return self.output.with_name(f"{self.output.stem}{self._names[name]}{self.output.suffix}")

    def write(self, outputs: Outputs, pairs: Mapping[str, RefinedPair], mounts: Mounts) -> list[Path]:
        """Gives the files, which are none unless some pair has a result."""
        refined = {name: pair for name, pair in pairs.items() if pair.refinement.calibration is not None}
        contents = {self.output: mounts.file_content()} if self.frames and refined else {}
        for name, pair in refined.items():
            refinement, picture = pair.refinement, self._picture(self.calibration(name))
            assert refinement.calibration is not None and refinement.for_images is not None
            if not self.frames:
                text = calibration_text(refinement.calibration, doubts=refinement.doubts)
                contents[self.calibration(name)] = _CALIBRATION_SEAL.on(text.encode())
            outputs.discard(picture, _PICTURE_SEAL.kind)
            if refinement.changed:
                drawn = before_after(pair.frame(), refinement.before.calibration, refinement.for_images)
                contents[picture] = _PICTURE_SEAL.on(picture_bytes(".png", drawn))
        if refined:
            outputs.discard_if_ours(self._launch, _LAUNCH_SEAL.kind)
        if mounts.changed and not self.frames:
            contents[self._launch] = _LAUNCH_SEAL.on(launch_text(mounts.changed).encode())
        for path, content in contents.items():
            outputs.write(path, content)
        return list(contents)

    @property
    def _launch(self) -> Path:
        return self.output.with_name(f"{self.output.stem}_tf.launch")

    @staticmethod
    def _picture(calibration: Path) -> Path:
        return calibration.with_name(f"{calibration.stem}_before_after.png")


def _to_copy(frames: FrameFile | None, output: Path) -> FrameFile | None:
    """The output's name says whether it is to be a file of the same kind."""
    suffix = output.suffix.lower()
    if suffix in _XML_SUFFIXES and not (frames and frames.is_xml):
        raise InputError(f"{output}: a {suffix} file is written as a copy of yours; name that with --calibration")
    if frames and frames.is_xml and suffix in YAML_SUFFIXES:
        return None
    return frames and frames.written_as(output)
