from pathlib import Path

import pytest

from lcc_validator.errors import InputError
from lcc_validator.fleet.manifest import MAX_BYTES, is_manifest, read_manifest
from lcc_validator.io.recording import Selection
from lcc_validator.job import Job

TEMPLATE = Job(Path(), Selection(calibration_file="/default.yaml"))
CLEAN = "robot,recording,calibration\n007,logs/a.bag,r7.yaml\nno,logs/ü b.bag,\n"


def jobs_of(folder, text, name="fleet.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_manifest(folder / name, TEMPLATE)[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CLEAN),
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n").replace(",", ";")),
        ("a.csv", CLEAN.replace("\n", "\r").replace(",", " , ")),
        ("a.tsv", CLEAN.replace(",", "\t").replace("/", "\\")),
        ("a.csv", "Recordings,,\n,,\n" + CLEAN + ",,\n\n# r9,gone.bag\n"),
        ("a.csv", 'Bag,"Notes, if any",Robot ID,Calibration file\nlogs/a.bag,"x\ny",007,r7.yaml\nlogs/ü b.bag,,no'),
        (
            "a.yaml",
            "- {robot: 007, recording: logs/a.bag, calibration: r7.yaml}\n- {robot: no, recording: logs/ü b.bag}",
        ),
        (
            "a.yml",
            "robots:\n- &a\n  robot: 007\n  recordings: [logs/a.bag]\n  calibration: r7.yaml\n"
            "- {<<: *a, robot: no, recording: logs/ü b.bag, calibration: null}",
        ),
    ],
)
def test_a_list_as_people_save_it(tmp_path, name, text):
    assert [(job.robot, job.recording, job.selection.calibration_file) for job in jobs_of(tmp_path, text, name)] == [
        ("007", tmp_path / "logs/a.bag", str(tmp_path / "r7.yaml")),
        ("no", tmp_path / "logs/ü b.bag", "/default.yaml"),
    ]


def test_a_row_vouches_for_its_clock(tmp_path):
    cells = ["yes", "TRUE", "1", "No", "false", "0", "auto", ""]
    jobs = jobs_of(tmp_path, "recording,clock_is_exact\n" + "".join(f"a.bag,{cell}\n" for cell in cells))
    assert [job.settings.clock_is_exact for job in jobs] == ["true"] * 3 + ["false"] * 3 + ["auto"] * 2
    with pytest.raises(InputError, match="line 2: clock_is_exact is 'ptp'; write yes, no or auto"):
        jobs_of(tmp_path, "recording,clock_is_exact\na.bag,ptp")


def test_further_columns(tmp_path):
    text = "recording,image topic,start,time_offset,recorded_at,driver\na.bag,/left,2,-0.05,2024-03-31 22:15+02:00,Kim"
    (job,) = jobs_of(tmp_path, text)
    assert (job.selection.image_topic, job.selection.start_s, job.settings.time_offset) == ("/left", 2, -0.05)
    assert job.recorded_at == "2024-03-31T20:15:00Z"
    assert read_manifest(tmp_path / "fleet.csv", TEMPLATE)[1] == ["driver"]


def test_names_and_times_as_spreadsheets_write_them(tmp_path):
    (job,) = jobs_of(tmp_path, "robot,recording,recorded_at\nrover\N{NO-BREAK SPACE}1,a.bag,2024/3/1 6:05")
    assert (job.robot, job.recorded_at) == ("rover 1", "2024-03-01T06:05:00Z")


def test_a_pattern_gives_each_match_and_never_nothing(tmp_path):
    folder = tmp_path / "logs [old]"
    folder.mkdir()
    for name in ("b.bag", "a.bag", "[c].db3"):
        (folder / name).touch()
    jobs = jobs_of(folder, "recording\n*.bag\n[c].db3\n*.mcap")
    assert [job.recording.name for job in jobs] == ["a.bag", "b.bag", "[c].db3", "*.mcap"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "r1,a.bag,r1.yaml", "no header"),
        ("a.csv", "", "no header"),
        ("a.csv", "robot,recording\n", "lists no recording"),
        ("a.csv", "robot,recording,calibraton\nr1,a.bag,c.yaml", "did you mean calibration"),
        ("a.csv", "robot,recording,Calib YAML\nr1,a.bag,c.yaml", "did you mean calibration"),
        ("a.csv", "recording,bag\na,b", "recording is given twice"),
        ("a.csv", "robot,recording\nr1,a.bag\n,b.bag", "line 3: no robot"),
        ("a.csv", "robot,recording\nr1,", "line 2: no recording"),
        ("a.csv", "robot,recording\nr1,a,b.bag", "line 2 has a cell under no column"),
        ("a.csv", 'robot,recording\nr1,"a.bag\nr2,b.bag', "closing quote"),
        ("a.csv", 'robot,recording,notes\nr1,a.bag,"6 inch\nr2,b.bag,', "closing quote"),
        ("a.csv", "recording;time_offset\na.bag;0,05", "decimal point"),
        ("a.csv", "recording,time_offset\na.bag,1e9", "must lie between"),
        ("a.csv", "recording,recorded_at\na.bag,01/02/2024", "2024-03-31"),
        ("a.csv", CLEAN.encode("cp1252"), "UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-8"),
        pytest.param("a.csv", "x" * (MAX_BYTES + 1), "too large", id="large"),
        ("a.yaml", "%YAML:1.0\nK_0: []", "goes with --calibration"),
        ("a.yaml", "r1:\n- recording: a.bag", "not a list"),
        ("a.yaml", "- a.bag", "line 1: expected an entry"),
        ("a.yaml", "- recording: a.bag\n  robot: r1\n  recording: b.bag", "given twice"),
    ],
)
def test_what_is_unclear_is_refused_by_name(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        jobs_of(tmp_path, text, name)


def test_a_recording_with_the_name_of_a_column_is_no_repeated_header(tmp_path):
    assert [job.recording.name for job in jobs_of(tmp_path, "recording\nbags\nrecording")] == ["bags", "recording"]
    assert len(jobs_of(tmp_path, CLEAN + CLEAN)) == 4


def test_a_ros2_bag_is_no_manifest():
    assert is_manifest(Path("Fleet.CSV")) and not is_manifest(Path("bag/metadata.yaml"))
