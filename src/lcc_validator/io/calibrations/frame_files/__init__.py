"""Files that hold a robot's frames, and not one extrinsic."""

from __future__ import annotations

from lcc_validator.io.calibrations.records import Format

XML_FORMATS: tuple[Format, ...] = ()
YAML_FORMATS: tuple[Format, ...] = ()
