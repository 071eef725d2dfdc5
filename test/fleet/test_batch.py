"""Batches in real processes, some of which are killed."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from lcc_validator.cli.main import main
from lcc_validator.errors import InputError
from lcc_validator.fleet.worker import run_isolated
from lcc_validator.job import Job
from support.batches import await_progress, cluster, start_check, wait_for
from support.results import validate, write_blank

slow, newest = pytest.mark.slow, pytest.mark.newest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def recordings(count):
    write_blank(Path("set0"))
    return ["set0", *(shutil.copytree("set0", f"set{number}") for number in range(1, count))]


def verdicts(path="out.json"):
    return [record["verdict"] for record in json.loads(Path(path).read_text())]


def job_processes(parent):
    import psutil

    try:
        return [child for child in psutil.Process(parent.pid).children() if "fleet.worker" in " ".join(child.cmdline())]
    except psutil.NoSuchProcess:  # One ended meanwhile, and the caller asks again.
        return []


def test_a_manifest_gives_every_output_and_resumes(capsys):
    write_blank(Path("set"))
    Path("bad.bag").write_bytes(b"#ROSBAG V2.0\n" + bytes(100))
    Path("fleet.csv").write_text("robot,recording\nr1,set\nr2,bad.bag\nr1,set\n")
    command = ["check", "fleet.csv", "--report", "out", "--json", "out.json", "--csv", "out.csv", "--junit", "out.xml"]
    assert main(command) == 2
    assert capsys.readouterr().out.endswith("ERROR: 1 error, 2 inconclusive\n")
    records = json.loads(Path("out.json").read_text())
    validate(records)
    assert verdicts() == ["inconclusive", "error", "inconclusive"] and "bad.bag" in records[1]["error"]
    for own, asked in (("results.json", "out.json"), ("results.csv", "out.csv"), ("junit.xml", "out.xml")):
        assert Path("out", own).read_bytes() == Path(asked).read_bytes()
    assert main(["verify", "out"]) == 0

    Path("fleet.csv").write_text("robot,recording\nr1,set\n")
    assert main(["verify", "out"]) == 1
    assert main(command) == 4
    assert "1 of 1 are finished" in capsys.readouterr().err
    (page,) = Path("out/recordings").glob("*/index.html")
    page.write_bytes(page.read_bytes().replace(b"inconclusive", b"pass"))
    assert main(["verify", "out"]) == 1
    assert f"changed: {page}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flags", [["--json", "fleet.csv"], ["--csv", "a", "--junit", "a"], ["--jobs", "0"], ["--frames", "999"]]
)
def test_bad_usage_is_refused_before_any_work(flags, capsys):
    Path("fleet.csv").write_text("recording\nset\n")
    assert main(["check", "fleet.csv", *flags]) == 2
    assert "[1/1]" not in capsys.readouterr().err and Path("fleet.csv").read_text() == "recording\nset\n"


@slow
def test_a_recording_that_goes_bad_loses_its_old_report():
    command = ["check", *recordings(1), "--batch", "--report", "out", "--json", "out.json"]
    assert main(command) == 4
    Path("set0/clouds/000000.pcd").write_text("cut")
    assert main(command) == 2
    assert verdicts() == ["error"] and not list(Path("out/recordings").iterdir())


@slow
def test_a_hanging_recording_is_given_up():
    os.mkfifo("never.yaml")
    Path("fleet.csv").write_text(f"recording,calibration\n{recordings(1)[0]},never.yaml\n")
    assert main(["check", "fleet.csv", "--timeout", "1", "--json", "out.json"]) == 2
    assert "no result after 1 s" in Path("out.json").read_text()


@slow
def test_a_worker_of_another_version_refuses():
    with pytest.raises(InputError, match="another version"):
        run_isolated(Job(Path("set")), "another")


@slow
@newest
@pytest.mark.parametrize(("kills", "first"), [(1, "inconclusive"), (3, "error")])
def test_a_killed_process_is_tried_again_and_costs_no_other_its_result(kills, first):
    killed = []
    with start_check(*recordings(2), "--jobs", 1, "--json", "out.json") as check:
        for _ in range(kills):
            killed.extend(wait_for(lambda: [process for process in job_processes(check) if process not in killed]))
            killed[-1].kill()
        check.communicate()
    # A second attempt waits its turn, so three kills are two for the first recording and one for the second.
    assert verdicts() == [first, "inconclusive"]
    assert ("killed by signal 9" in Path("out.json").read_text()) == (first == "error")


@slow
@newest
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_batch_leaves_no_process_and_resumes(how, capsys):
    import psutil

    names = recordings(2)
    os.mkfifo("never.yaml")
    Path("fleet.csv").write_text(f"recording,calibration\n{names[0]},\n{names[1]},never.yaml\n")
    with start_check("fleet.csv", "--jobs", 2, "--json", "out.json") as check:
        await_progress(check, 1)
        (hanging,) = wait_for(lambda: job_processes(check))
        check.send_signal(how)

    def ended():
        try:
            return hanging.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(ended, 10)
    assert not Path("out.json").exists()
    assert main(["check", *names, "--json", "out.json"]) == 4
    assert "1 of 2 are finished" in capsys.readouterr().err


@slow
@newest
def test_dask_gives_the_same_although_a_worker_is_killed(tmp_path):
    names = [*recordings(3), "missing.bag"]
    assert main(["check", *names, "--json", "local.json"]) == 2
    (tmp_path / "dask").mkdir()
    with cluster(tmp_path / "dask") as (address, workers):
        flags = ["--scheduler", address, "--json", "out.json", "--report", "out"]
        with start_check(*names, *flags) as check:
            wait_for(lambda: [worker for worker in workers if job_processes(worker)])[0].kill()
            check.communicate()
    assert check.returncode == 2 and verdicts() == ["inconclusive"] * 3 + ["error"]
    assert Path("out.json").read_text() == Path("local.json").read_text()
    assert main(["verify", "out"]) == 0
