"""What every verb does to files that are there already."""

import importlib
import os
import resource
import shutil
import signal
import stat
import subprocess
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import cv2
import pytest

from lcc_validator.cli.main import VERBS, main
from lcc_validator.io.calibration_file import read_calibration, write_calibration
from lcc_validator.io.folder_writer import write_folder
from support.bags import write_set
from support.batches import start, wait_for
from support.results import BLANK, write_blank
from support.verdicts import RIG, drive, off_by

VERSION_1 = Path(__file__).parents[1] / "report" / "version_1"
TINY = "--scene room --lidar spin16 --size 64x36 --frames 1"
CONVERSIONS = ("lcc", "camera_info", "fast_livo2", "tf", "ros2_tf", "urdf")
REPORT = ("index.html", "result.json", "candidate.yaml", "corrected.yaml", "evidence.json", "evidence.sha256")
BATCH_REPORT = ("index.html", "results.json", "results.csv", "junit.xml")

# Each command, and a file that it writes or may write.
OUTPUTS = [
    *((f"check set {batch}--{flag} out", "out") for flag in ("json", "csv", "junit") for batch in ("", "--batch ")),
    *(("check set --report out", f"out/{name}") for name in REPORT),
    *(("check set --batch --report out", f"out/{name}") for name in BATCH_REPORT),
    ("falsify set --json out", "out"),
    *(("falsify set --report out", f"out/{name}") for name in ("falsification.json", "known_bad/corrected.yaml")),
    ("refine set --output out.yaml", "out.yaml"),
    ("refine set --output out.yaml", "out_before_after.png"),
    ("refine set --output new.yaml --json out", "out"),
    ("refine set other --output out", "out/other_refined.yaml"),
    ("refine set other --output new --json out", "out"),
    ("overlay set --output out", "out/000000.png"),
    ("overlay set --output out --image-format jpg", "out/000000.jpg"),
    ("overlay set --output out.mp4", "out.mp4"),
    ("overlay set --json out", "out"),
    ("overlay set --cloud-output out", "out/000000.ply"),
    ("overlay set --cloud-output out --cloud-format pcd", "out/000000.pcd"),
    *((f"convert set/calibration.yaml --to {target} --output out", "out") for target in CONVERSIONS),
    ("diff set/calibration.yaml other/calibration.yaml --json out", "out"),
    *((f"simulate out.bag {TINY}", name) for name in ("out.bag", "out.yaml")),
    *((f"simulate out.bag --cameras 2 {TINY}", name) for name in ("out.bag", "out.urdf")),
    *(("bag set out.bag", name) for name in ("out.bag", "out.yaml")),
]
# For a blank scene these are never written.
NEEDS_AN_ANSWER = ("corrected.yaml", "out_before_after.png", "other_refined.yaml")


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return write_blank(tmp_path_factory.mktemp("blank") / "set")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch, blank):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("set", "other"):
        shutil.copytree(blank, name)


def lcc(command):
    return main(command.split())


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def put(name, content=b"mine\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return Path(name)


def append(name, content=b"# edited\n"):
    put(name, Path(name).read_bytes() + content)


def assert_refused(command, name, capsys):
    before, _ = contents(), capsys.readouterr()
    assert lcc(command) == 2
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert name in line and contents() == before
    assert "axis" not in printed.out, "the work was started"


def test_the_table_has_every_output_flag():
    reading = {"data", "file", "first", "second", "intrinsics", "robot"}
    for verb in set(VERBS) - {"verify"}:
        importlib.import_module(f"lcc_validator.cli.{verb}").add_arguments(parser := ArgumentParser())
        words = {word for command, _ in OUTPUTS if command.startswith(verb) for word in command.split()}
        paths = [flag for flag in parser._actions if flag.type is Path or flag.metavar == "OUT"]
        assert words and all(
            words & {*flag.option_strings} for flag in paths if flag.option_strings and flag.dest not in reading
        )


@pytest.mark.parametrize(("command", "name"), OUTPUTS)
def test_a_foreign_file_is_replaced_only_by_force(command, name, capsys):
    for content in (b"#ROSBAG V2.0\n" + bytes(range(256)), b'{"verdict": "mine"}\n', b"[]\n", b""):
        put(name, content)
        assert_refused(command, name, capsys)
    assert lcc(f"{command} --force") in (0, 4)
    if not name.endswith(NEEDS_AN_ANSWER) and command != "refine set --output out.yaml":
        assert Path(name).read_bytes()


@pytest.mark.parametrize("command", dict(OUTPUTS))
def test_a_second_run_replaces_the_first_unless_the_format_cannot_show_it(command):
    assert lcc(command) in (0, 4)
    assert (lcc(command) == 2) == (".mp4" in command or ".bag" in command)
    assert not list(Path().rglob(".lcc*"))


def test_no_output_replaces_one_of_another_kind(capsys):
    commands = [command for command, name in OUTPUTS if name == "out" and not {"--batch", "new"} & {*command.split()}]
    for first in commands:
        Path("out").unlink(missing_ok=True)
        assert lcc(first) in (0, 4)
        for second in set(commands) - {first}:
            assert_refused(second, "out", capsys)


@pytest.mark.parametrize(
    "command",
    [
        "check set --json set/times.txt",
        "check set --batch --csv set/times.txt",
        "check set --calibration other/calibration.yaml --junit other/calibration.yaml",
        "falsify set --json set/calibration.yaml",
        "refine set --output set/calibration.yaml",
        "refine set other --output new --json other/calibration.yaml",
        "overlay set --json set/images/000000.png",
        "overlay set --output set/images",
        "convert set/calibration.yaml --to lcc --output set/calibration.yaml",
        "diff set/calibration.yaml other/calibration.yaml --json other/calibration.yaml",
        "bag set set/calibration.bag",
    ],
)
def test_not_even_force_replaces_an_input(command):
    before = contents()
    assert lcc(f"{command} --force") == 2
    assert {path: contents()[path] for path in before} == before


@pytest.mark.parametrize(
    "command", ["check --json a.bag b.bag c.bag", "check --json a.bag b.bag", "refine --output a.bag b.bag"]
)
def test_a_forgotten_name_costs_no_bag(command, capsys):
    for name in "abc":
        assert lcc(f"bag set {name}.bag") == 0
    assert_refused(command, "a.bag", capsys)


def test_a_camera_file_that_is_not_read_is_no_input():
    write_set(Path("pinhole"), 1)
    assert lcc("convert pinhole/calibration.yaml --to fast_livo2 -o both.txt") == 0
    extrinsic, _, camera = Path("both.txt").read_bytes().partition(b"# For the camera file.")
    put("avia.yaml", extrinsic), put("camera_pinhole.yaml", camera)
    assert [lcc("convert avia.yaml --to camera_info -o camera_info.yaml") for _ in range(2)] == [0, 0]


def test_a_robots_description_is_not_replaced_by_one_joint(capsys):
    command = "convert set/calibration.yaml --to urdf -o robot.urdf"
    assert lcc(command) == 0
    put("robot.urdf", b'<robot name="r">\n' + Path("robot.urdf").read_bytes() + b"</robot>\n")
    assert_refused(command, "robot.urdf", capsys)


@pytest.mark.parametrize("target", CONVERSIONS)
def test_an_edited_calibration_is_the_users(target, capsys):
    command = f"convert set/calibration.yaml --to {target} --output out"
    assert lcc(command) == 0
    put("out", Path("out").read_bytes().replace(b"1", b"2", 2))
    assert_refused(command, "out", capsys)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("refine set --calibration other/calibration.yaml --output set/calibration.yaml", "set/calibration.yaml"),
        ("refine set --output other/calibration.yaml", "other/calibration.yaml"),
        ("overlay set --output other/images", "other/images"),
        ("overlay set --output other/images --image-format jpg", "other/images"),
        ("overlay set --cloud-output other/clouds --cloud-format pcd", "other/clouds"),
        ("overlay set --cloud-output other/clouds", "other/clouds"),
        (f"simulate other {TINY} --force", "other"),
    ],
)
def test_a_recordings_own_files_are_kept(command, name, capsys):
    assert_refused(command, name, capsys)


def test_any_evidence_file_does_not_make_a_page_ours(capsys):
    put("site/index.html"), put("site/evidence.json", b"{}")
    assert_refused("check set --report site", "site/index.html", capsys)
    shutil.copytree(VERSION_1, "old")
    put("old/index.html")
    assert_refused("check set --report old", "old/index.html", capsys)


@pytest.mark.parametrize(
    ("first", "second", "pattern"),
    [
        ("check set", "check set", "candidate.yaml"),
        ("falsify set", "check set", "known_bad/candidate.yaml"),
        ("check set --batch", "check set --batch", "recordings/*/candidate.yaml"),
    ],
)
def test_an_edited_file_of_a_report_is_the_users(first, second, pattern, capsys):
    assert lcc(f"{first} --report out") == 4
    (edited,) = Path("out").glob(pattern)
    append(edited)
    assert_refused(f"{second} --report out", str(edited), capsys)
    assert lcc(f"{second} --report out --force") == 4 and lcc("verify out") == 0


@pytest.mark.slow
def test_an_edited_correction_is_the_users(capsys):
    write_folder(Path("drive"), drive()[0][:2], RIG.calibration)
    in_millimetres = RIG.calibration.T_camera_lidar * [1, 1, 1, 1000]
    in_millimetres[3, 3] = 1
    write_calibration("slip.yaml", replace(RIG.calibration, T_camera_lidar=in_millimetres))
    assert lcc("check drive --calibration slip.yaml --report out") == 1
    append("out/corrected.yaml")
    assert_refused("check drive --calibration slip.yaml --report out", "out/corrected.yaml", capsys)


def test_what_format_version_1_wrote_is_replaced():
    shutil.copytree(VERSION_1, "out")
    shutil.copy(VERSION_1 / "result.json", "out.json")
    columns = [
        f"{axis}_status,{axis}_error_deg,{axis}_std_deg,{axis}_tolerance_deg" for axis in ("roll", "pitch", "yaw")
    ]
    columns += [f"{axis}_status,{axis}_error_m,{axis}_std_m,{axis}_tolerance_m" for axis in "xyz"]
    put("out.csv", f"robot,recording,recorded_at,verdict,summary,{','.join(columns)}\r\n".encode("utf-8-sig"))
    put("out.xml", b"<?xml version='1.0' encoding='utf-8'?>\n<testsuites name=\"lcc check\" tests=\"3\" />\n")
    assert lcc("check set --report out --json out.json --csv out.csv --junit out.xml") == 4
    assert lcc("verify out") == 0


def test_a_falsifications_trials_go_with_it_but_a_users_notes_stay():
    assert lcc("falsify set --report out") == 4
    put("out/candidate/notes.txt")
    assert lcc("check set --report out") == 4
    left = {str(path.relative_to("out")) for path in Path("out").rglob("*")}
    assert left == {*REPORT, "candidate", "candidate/notes.txt"} - {"corrected.yaml"}


def test_the_report_on_a_recording_that_left_the_batch_is_set_aside_whole():
    assert lcc("check set other --report out") == lcc("check set --batch --report out") == 4
    assert [path.name[:4] for path in Path("out/recordings").iterdir()] == ["set-"]
    (earlier,) = Path("out/earlier").glob("other-*")
    assert lcc(f"verify {earlier}") == lcc("verify out") == 0


@pytest.mark.slow
def test_a_before_and_after_picture_goes_when_nothing_is_changed(capsys):
    write_folder(Path("drive"), drive()[0][:3], RIG.calibration)
    write_calibration("wrong.yaml", off_by([0, 0, 2, 0, 0, 0]))
    for _ in range(2):
        assert lcc("refine drive --calibration wrong.yaml --output new.yaml") == 0
        assert cv2.imread("new_before_after.png") is not None
    assert lcc("refine drive --output new.yaml --rotation-tolerance 1 --translation-tolerance 0.3") == 0
    assert "UNCHANGED" in capsys.readouterr().out and not Path("new_before_after.png").exists()
    assert cv2.FileStorage("new.yaml", cv2.FILE_STORAGE_READ).getNode("E_0").mat().shape == (4, 4)
    append("new.yaml")
    assert_refused("refine drive --output new.yaml", "new.yaml", capsys)


def test_overlays_of_an_earlier_run_go_but_copies_and_edited_ones_stay():
    write_set(Path("long"), 4)
    assert lcc("overlay long --output out --cloud-output out") == 0
    shutil.copy("out/000001.png", "out/best.png")
    append("out/000003.png")
    assert lcc("overlay long --output out --image-format jpg --cloud-output out --every 4") == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["000000.jpg", "000000.ply", "000003.png", "best.png"]


def test_a_bag_without_a_calibration_does_not_inherit_the_last_ones():
    assert lcc("bag set out.bag") == 0
    Path("set/calibration.yaml").unlink()
    assert lcc("bag set out.bag --force") == 0 and not Path("out.yaml").exists()
    put("out.yaml")
    assert lcc("bag set out.bag --force") == 0 and Path("out.yaml").exists()


@pytest.mark.parametrize(
    ("command", "name"), [row for row in OUTPUTS if row[1] in ("out", "out/000000.png", "out.bag")]
)
def test_it_writes_through_a_link_and_syncs(command, name, monkeypatch):
    Path(name).parent.mkdir(exist_ok=True)
    Path("store").mkdir()
    Path(name).symlink_to(Path("store/real").absolute())
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    assert lcc(command) in (0, 4)
    assert Path(name).is_symlink() and {Path("store/real").stat().st_ino, Path("store").stat().st_ino} <= synced


def test_a_replaced_file_keeps_its_permissions():
    assert lcc("check set --json out") == 4
    Path("out").chmod(0o600)
    assert lcc("check set --json out") == 4 and stat.S_IMODE(Path("out").stat().st_mode) == 0o600


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
@pytest.mark.parametrize("command", ["simulate out.bag --frames 2000", "simulate out --frames 2000"])
def test_a_signal_leaves_no_scratch_folder(command, number):
    before = contents()
    heeding = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with start("-m", "lcc_validator", *command.split(), stderr=subprocess.PIPE, **heeding) as process:
        wait_for(lambda: list(Path().glob(".lcc*")))
        process.send_signal(number)
        assert process.communicate()[1] == ""
    assert contents() == before and process.returncode in (128 + number, -number)  # A shell shows both alike.


@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", [[], ["-u"]])
@pytest.mark.parametrize("command", ["check set", "convert set/calibration.yaml --to urdf"])
def test_a_full_standard_output_is_one_line_and_exit_2(command, unbuffered):
    with open("/dev/full", "w") as full:
        arguments = (*unbuffered, "-m", "lcc_validator", *command.split())
        process = start(*arguments, stdout=full, stderr=subprocess.PIPE)
        (line,) = process.communicate()[1].splitlines()
        assert process.returncode == 2 and "standard output: cannot be written: No space left" in line
        assert start(*arguments, stdout=full, stderr=full).wait() == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "check set --json out.json --report out",
        "overlay set --output out --cloud-output out",
        "overlay set --output out.avi",
        "bag set out.bag",
        f"simulate out.bag {TINY}",
    ],
)
def test_a_full_disk_is_one_line_and_keeps_the_earlier_output(command):
    assert lcc(command) in (0, 4)
    before = contents()
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = start("-B", "-m", "lcc_validator", *command.split(), "--force", **full, **pipes)
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 2 and line.startswith("lcc: out") and contents() == before


def test_the_python_api_still_replaces_a_calibration_and_follows_a_link():
    Path("link.yaml").symlink_to(put("real.yaml"))
    write_calibration("link.yaml", BLANK.calibration)
    assert Path("link.yaml").is_symlink() and read_calibration("real.yaml").camera == BLANK.calibration.camera
