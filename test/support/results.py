"""Results with chosen errors, and small recordings, for the tests of what is made from them."""

import json
from dataclasses import replace

import jsonschema

from lcc_validator.geometry.pose import AXES
from lcc_validator.io.folder_writer import write_folder
from lcc_validator.job import Job
from lcc_validator.report.result_file import SCHEMA, error_record
from lcc_validator.sim.rig import Rig
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import rule

BLANK = Rig(scene="wall", lidar="spin16", size=(64, 36))
MARKUP = "<img src=x onerror=alert(1)>\"'&"


def result(unjudged=(), findings=(), **errors):
    floors = dict(zip(AXES, [0.25] * 3 + [0.05] * 3))
    axes = {
        name: rule(name, errors.get(name, 0.0), floor / 10, floor, "too few edges" if name in unjudged else "")
        for name, floor in floors.items()
    }
    axes = {name: replace(axis, shift_px=1.0) for name, axis in axes.items()}
    return Result(BLANK.calibration, axes, findings=tuple(findings))


def record(recording="/logs/a.bag", robot="", recorded_at=None, error="", camera="/camera", **reading):
    found = error_record(error) if error else {**result(**reading).to_json(), "camera": camera, "lidar": "/points"}
    return Job(recording, robot=robot).labelled(found, recorded_at)


def write_blank(path):
    """A recording that is checked in no time, and is inconclusive."""
    write_folder(path, BLANK.frames(1), BLANK.calibration)
    return path


def validate(content):
    jsonschema.Draft7Validator(json.loads(SCHEMA.read_text())).validate(content)
