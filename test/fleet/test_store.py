import os
import shutil
from dataclasses import replace

import pytest

from lcc_validator.errors import InputError
from lcc_validator.fleet import store as store_module
from lcc_validator.fleet.store import Store
from lcc_validator.io.lookups import noting
from lcc_validator.io.recording import Selection, open_recording
from lcc_validator.job import Job, examine
from lcc_validator.progress import Display, showing
from lcc_validator.settings import Settings
from support.results import write_blank


def outcome_of(job):
    with noting() as lookups, open_recording(job.recording, job.settings, job.selection) as recording:
        return examine(job, recording, recording.calibration(), lookups)[1]


@pytest.fixture
def job(tmp_path):
    """One that is finished."""
    shutil.move(str(write_blank(tmp_path / "set") / "calibration.yaml"), tmp_path / "own.yaml")
    job = Job(tmp_path / "set", Selection(calibration_file=str(tmp_path / "own.yaml")))
    Store(tmp_path / "store", [job]).save(job, outcome_of(job))
    assert finished(job)["verdict"] == "inconclusive"
    return job


def finished(job):
    return Store(job.recording.parent / "store", [job]).finished(job)


@pytest.mark.parametrize("pattern", ["set/clouds/*", "set/times.txt", "own.yaml", "store/*/result.json"])
def test_an_edit_is_noticed_even_if_size_and_date_are_kept(job, tmp_path, pattern):
    (path,) = tmp_path.glob(pattern)
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b" ")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert finished(job) is None


def test_a_new_frame_is_noticed_but_not_a_file_manager_s_litter(job):
    (job.recording / ".DS_Store").touch()
    assert finished(job)
    (job.recording / "images" / "000001.png").touch()
    assert finished(job) is None


def test_another_setting_or_program_is_noticed(job, monkeypatch):
    for change in ({"settings": Settings(time_offset=0.01)}, {"axes": ("yaw",)}, {"max_frames": 3}, {"report": True}):
        assert finished(replace(job, **change)) is None
    monkeypatch.setattr(store_module, "program", lambda: "another")
    assert finished(job) is None


def test_jobs_that_differ_in_a_setting_alone_keep_their_own_results(job, tmp_path):
    other = replace(job, settings=Settings(time_offset=0.01))
    store = Store(tmp_path / "store", [job, other, job])
    assert store.folder(job) != store.folder(other)


def test_a_recording_that_is_written_meanwhile_gives_no_result(job):
    class Appending(Display):
        def begin(self, stage, count):
            with open(job.recording / "times.txt", "a") as times:
                times.write("\n")

    with showing(Appending()), pytest.raises(InputError, match=r"times\.txt: it changed while"):
        outcome_of(job)
