import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from lcc_validator import __version__
from lcc_validator.settings import PARAMETERS, Settings

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize(
    "changes",
    [{"sync_mode": "exact"}, {"nudge_x": float("nan")}, {"point_size": 2.5}, {"point_size": 99}, {"min_depth": 50}],
)
def test_a_senseless_change_is_refused_and_the_others_are_made(changes):
    settings, refusals = Settings().updated({**changes, "max_distance": 20})
    assert settings == Settings(max_distance=20.0)
    assert len(refusals) == 1 and next(iter(changes)) in refusals[0]


def test_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["FILES"].items():
        assert path.read_text() == text, "run scripts/write_reference.py"


def test_the_settings_file_uncommented_gives_the_defaults():
    lines = (ROOT / "config" / "settings.yaml").read_text().splitlines()[1:]
    values = yaml.safe_load("\n".join(line[1:] for line in lines))
    tunable = {name: value for name, value in values.items() if name in PARAMETERS}
    assert len(tunable) > 25 and Settings().updated(tunable) == (Settings(), [])


def test_the_package_states_the_programs_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == __version__
