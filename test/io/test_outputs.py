import ast
import os
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest

import lcc_validator
from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.io.cloud_files import cloud_bytes, read_cloud
from lcc_validator.io.output_kinds import COMMENT_BY_SUFFIX, Seal
from lcc_validator.io.outputs import UNMARKED, Outputs, is_ours
from lcc_validator.io.pictures import picture_bytes, read_image
from support.bags import picture, points


def test_no_other_module_changes_the_disk():
    changing = {
        "write_text",
        "write_bytes",
        "imwrite",
        "tofile",
        "unlink",
        "rename",
        "rmtree",
        "rmdir",
        "mkdir",
        "touch",
    }
    root, found = Path(lcc_validator.__file__).parent, set()
    for path in root.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        if any(isinstance(node, ast.Attribute) and node.attr in changing for node in nodes):
            found.add(path.relative_to(root).as_posix())
    assert found == {"io/outputs.py"}


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(InputError, match="exists already"), Outputs() as outputs:
        for name in "ab":
            outputs.claim(tmp_path / name, UNMARKED)
            outputs.write(tmp_path / name, b"ours")
        (tmp_path / "b").write_text("mine")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("first", "second"), [("a", "a"), ("a", "link"), ("a", "a/b"), ("a/b/c", "a")])
def test_two_outputs_cannot_share_a_place(tmp_path, first, second):
    (tmp_path / "link").symlink_to("a")
    outputs = Outputs()
    outputs.claim(tmp_path / first, UNMARKED)
    with pytest.raises(InputError, match="named for two outputs"):
        outputs.claim(tmp_path / second, UNMARKED)


@pytest.mark.parametrize("name", ["loop", "pipe", "file/below", "x" * 300])
def test_what_cannot_be_a_file_is_refused_even_by_force(tmp_path, name):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="cannot be written"):
        Outputs(force=True).claim(tmp_path / name, UNMARKED)


def test_ctrl_c_waits_until_all_files_are_in_place(tmp_path, monkeypatch):
    move = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (move(*paths), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt), Outputs() as outputs:
        for name in "abc":
            outputs.claim(tmp_path / name, UNMARKED)
            outputs.write(tmp_path / name, b"ours")
    assert sorted(path.name for path in tmp_path.iterdir()) == list("abc")


@pytest.mark.parametrize("suffix", COMMENT_BY_SUFFIX)
def test_a_seal_changes_no_value_and_breaks_with_any_byte(tmp_path, suffix):
    is_picture = suffix in (".png", ".jpg")
    plain = picture_bytes(suffix, picture(0)) if is_picture else cloud_bytes(suffix, Cloud(points(0)))
    read = read_image if is_picture else lambda path: read_cloud(path).xyz
    seal, path = Seal("lcc overlay", COMMENT_BY_SUFFIX[suffix]), tmp_path / f"a{suffix}"
    path.write_bytes(plain)
    values = read(path)
    assert not is_ours(path, seal.kind)
    path.write_bytes(sealed := seal.on(plain))
    assert is_ours(path, seal.kind) and np.array_equal(read(path), values)
    assert not is_picture or cv2.imread(str(path)) is not None
    for at in np.random.default_rng(0).integers(len(sealed), size=30).tolist():
        path.write_bytes(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :])
        assert not is_ours(path, seal.kind)


def test_a_stored_seal_still_holds(tmp_path):
    """This text is never to be written again: it stands for the files that users have kept."""
    (tmp_path / "a.yaml").write_text("a: 1\n# Written by lcc refine, checksum 37b128c59f1f5097\n")
    assert is_ours(tmp_path / "a.yaml", Seal("lcc refine").kind)
