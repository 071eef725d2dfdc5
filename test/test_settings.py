import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from lcc_validator import __version__
from lcc_validator.io.settings_file import settings_in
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


@pytest.mark.parametrize(
    ("value", "resolved"),
    [("auto", [False, True]), ("true", [True, True]), (True, [True, True]), (False, [False, False])],
)
def test_the_clock_is_vouched_for_by_the_user_or_else_by_the_source(value, resolved):
    settings = Settings(clock_is_exact=value)
    assert [settings.vouches_for_clock(by_default) for by_default in (False, True)] == resolved
    assert settings.clock_is_exact == str(value).lower()
    assert Settings().updated({"clock_is_exact": value}) == (settings, [])


def test_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["FILES"].items():
        assert path.read_text() == text, "run scripts/write_reference.py"


def test_the_settings_file_uncommented_gives_the_defaults():
    lines = (ROOT / "config" / "settings.yaml").read_text().splitlines()[1:]
    values = yaml.safe_load("\n".join(line[1:] for line in lines))
    tunable = {name: value for name, value in values.items() if name in PARAMETERS}
    assert len(tunable) > 25 and Settings().updated(tunable) == (Settings(), [])


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("time_offset: 3e-2", 0.03),
        ("time_offset:\t'\N{MINUS SIGN}.03'  # late", -0.03),
        ("point_size: 4.0", 4),
        ("color_by: Intensity", "intensity"),
        ("monitor_mode: Off", "off"),
        ("image_is_rectified: yes", "true"),
        ("clock_is_exact: true", "true"),
        ("enable_metrics: 0", False),
        ("image_mask: 007", "007"),
    ],
)
def test_a_typed_value_is_read_from_the_file_and_from_rosparam(line, value):
    ((name, text),) = settings_in(line).items()
    as_rosparam_has_it = text if name == "image_mask" else yaml.safe_load(line.expandtabs())[name]
    for read in map(PARAMETERS[name].read, (text, as_rosparam_has_it)):
        assert read == value and type(read) is type(value)


@pytest.mark.parametrize(
    "line",
    ["time_offset: 30 ms", "time_offset: nan", "time_offset:", "point_size: 2.5", "point_size: inf", "point_size: true"]
    + ["enable_metrics: maybe", "color_by: off", "image_mask: [a]", "monitor_mode: on"],
)
def test_a_value_that_is_not_clear_is_not_guessed(line):
    ((name, text),) = settings_in(line).items()
    with pytest.raises(ValueError, match="it must be"):
        PARAMETERS[name].read(text)


def test_a_file_of_comments_sets_nothing():
    assert settings_in((ROOT / "config" / "settings.yaml").read_text()) == settings_in("") == {}


def test_the_package_states_the_programs_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == __version__
