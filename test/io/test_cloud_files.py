import struct

import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.frames.records import Cloud
from lcc_validator.io.cloud_files import cloud_bytes, layout_notes, read_cloud
from support.bags import points

XYZ = points(0, 50)
CLOUD = Cloud(XYZ, np.arange(50, dtype="f4"), np.arange(50, dtype="u2") % 4, np.linspace(0, 0.1, 50, dtype="f4"))
BGR = np.random.default_rng(0).integers(0, 256, (50, 3), np.uint8)
PCD = (
    "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z normal intensity\nSIZE 4 4 4 4 1\nTYPE F F F F U\nCOUNT 1 1 1 2 1\n"
    "WIDTH 2\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 2\nDATA ascii\n1.5 -2 3e-1 0 0 7\nnan nan nan 0 0 9\n"
)
PLY = (
    "ply\nformat ascii 1.0\ncomment a scan\nelement vertex 2\nproperty float x\nproperty float y\nproperty double z\n"
    "property uchar scalar_Intensity\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    "1.5 -2 3e-1 7\nnan nan nan 9\n3 0 1 1\n"
)


def write_cloud(path, cloud, colours):
    if path.suffix == ".bin":  # It is only ever read.
        path.write_bytes(np.column_stack([cloud.xyz, cloud.intensity]).astype("<f4").tobytes())
    else:
        path.write_bytes(cloud_bytes(path.suffix.lower(), cloud, colours))


def read_from(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_cloud(path)


@pytest.mark.parametrize("name", ["a.pcd", "a.PLY", "a.bin"])
def test_what_is_written_reads_back(tmp_path, name):
    write_cloud(tmp_path / name, CLOUD, BGR)
    cloud = read_cloud(tmp_path / name, 100.0)
    assert np.array_equal(cloud.xyz, XYZ) and np.array_equal(cloud.intensity, CLOUD.intensity) and cloud.stamp == 100
    if name != "a.bin":
        assert np.array_equal(cloud.ring, CLOUD.ring) and np.array_equal(cloud.time_s, CLOUD.time_s)
    write_cloud(tmp_path / name, CLOUD.select(slice(0)), BGR[:0])
    assert len(read_cloud(tmp_path / name)) == 0


@pytest.mark.parametrize(("name", "text"), [("a.pcd", PCD), ("a.ply", PLY)])
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", " \t").rstrip(),
        lambda text: text.replace("\n", "  \n\n"),
    ],
)
def test_text_files_as_editors_save_them(tmp_path, name, text, edit):
    cloud = read_from(tmp_path / name, edit(text))
    assert cloud.intensity.tolist() == [7, 9] and np.allclose(cloud.returns().xyz, [[1.5, -2, 0.3]])


def test_big_endian_ply_and_five_column_bin(tmp_path):
    header = PLY[: PLY.index("1.5")].replace("ascii", "binary_big_endian").encode()
    cloud = read_from(tmp_path / "a.ply", header + struct.pack(">ffdB", 1, 2, 3, 4) * 2)
    assert cloud.xyz.tolist() == [[1, 2, 3]] * 2
    cloud = read_from(tmp_path / "a.pcd.bin", np.arange(20, dtype="<f4").tobytes())
    assert cloud.xyz[1].tolist() == [5, 6, 7] and cloud.ring.tolist() == [4, 9, 14, 19]


def bin_bytes(points, columns, kind):
    """The columns after the fourth are a ring, a time, a range, a label and padding."""
    count = len(points)
    more = [np.arange(count) * 64 // count, np.linspace(0, 0.1, count), np.linalg.norm(points[:, :3], axis=1)]
    return np.column_stack([points, *more, np.arange(count) % 7, np.zeros(count)])[:, :columns].astype(kind).tobytes()


@pytest.mark.parametrize("kind", ["<f4", "<f8"])
@pytest.mark.parametrize("columns", range(3, 10))
def test_the_floats_of_a_real_bin_file_are_told_from_their_values(shared_data, tmp_path, columns, kind):
    # So many that the file's size suits most other layouts too.
    points = np.fromfile(str(shared_data / "kitti_scenes/clouds/000000.bin"), "<f4").reshape(-1, 4)[: 840 * 140]

    cloud = read_from(tmp_path / "a.bin", bin_bytes(points, columns, kind))

    assert np.array_equal(cloud.xyz, points[:, :3])
    assert (cloud.intensity is None) if columns == 3 else np.array_equal(cloud.intensity, points[:, 3])
    assert (cloud.ring is not None) == (columns > 4)
    assert bool(layout_notes(tmp_path / "a.bin")) == ((columns, kind) != (4, "<f4"))


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_scans_of_other_lidars_keep_their_layout_in_a_bin_file(shared_data, tmp_path, shuffled):
    for folder in sorted(path.parent for path in shared_data.glob("*/images")):
        real = read_cloud(min((folder / "clouds").iterdir()))
        points = np.column_stack([real.xyz, np.zeros(len(real)) if real.intensity is None else real.intensity])
        points = np.random.default_rng(0).permutation(points) if shuffled else points
        for columns in (4, 5):
            cloud = read_from(tmp_path / "a.bin", bin_bytes(points, columns, "<f4"))
            np.testing.assert_array_equal(cloud.xyz, points[:, :3], f"{folder}, {columns}")


def test_a_bin_file_that_is_cut_short_is_refused_although_its_size_suits_four_floats(tmp_path):
    points = np.random.default_rng(0).uniform((4, -9, -2, 0), (30, 9, 1, 1), (2000, 4))
    with pytest.raises(InputError, match="not a whole number of points of 5 float32 values"):
        read_from(tmp_path / "a.bin", bin_bytes(points, 5, "<f4")[:-16])


def test_ply_colours_are_red_green_blue(tmp_path):
    write_cloud(tmp_path / "a.ply", Cloud(XYZ), BGR)
    header, body = (tmp_path / "a.ply").read_bytes().split(b"end_header\n")
    assert header.endswith(b"property uchar red\nproperty uchar green\nproperty uchar blue\n")
    assert np.array_equal(np.frombuffer(body, np.uint8).reshape(-1, 15)[:, 12:], BGR[:, ::-1])


@pytest.mark.readers
@pytest.mark.parametrize("storage", ["ascii", "binary", "binary_compressed"])
def test_pypcd4_reads_ours_and_we_read_its(tmp_path, storage):
    from pypcd4 import Encoding, PointCloud

    write_cloud(tmp_path / "ours.pcd", CLOUD.select(np.arange(500) % 50), np.tile(BGR, (10, 1)))
    theirs = PointCloud.from_path(tmp_path / "ours.pcd")
    assert np.array_equal(PointCloud.decode_rgb(theirs.pc_data["rgb"].copy())[:50], BGR[:, ::-1])
    theirs.save(tmp_path / "theirs.pcd", Encoding(storage))
    cloud = read_cloud(tmp_path / "theirs.pcd").select(slice(50))
    assert np.allclose(cloud.xyz, XYZ) and np.array_equal(cloud.ring, CLOUD.ring)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pcd", "", "no DATA line"),
        ("a.pcd", PCD.replace("POINTS 2", "POINTS 3"), "promises 3 points but 2 follow"),
        ("a.pcd", PCD.replace("POINTS 2", "POINTS 1"), "promises 1 points but more follow"),
        ("a.pcd", PCD.replace("POINTS 2", "POINTS 50000001"), "the limit is 50,000,000"),
        ("a.pcd", PCD.replace("POINTS 2", "POINTS 4000000").replace("ascii", "binary"), "cut short"),
        ("a.pcd", PCD.replace("ascii", "binary_compressed"), "do not fit the compressed block"),
        ("a.pcd", PCD.replace("ascii", "zip"), "DATA is 'zip'"),
        ("a.pcd", PCD.replace("x y z", "x y w"), "needs the fields x, y and z"),
        ("a.pcd", PCD.replace("COUNT 1 1", "COUNT 1"), "differ in length"),
        ("a.pcd", PCD.replace("SIZE 4 4", "SIZE 3 4"), "an impossible TYPE"),
        ("a.pcd", PCD.replace("1.5", "1,5"), "a line is not 6 numbers"),
        ("a.pcd", PCD.replace(" 0 0 7", " 0 7").replace(" 0 0 9", " 0 9"), "5 numbers instead of 6"),
        ("a.ply", PLY.replace("double", "quad"), "plain numbers"),
        ("a.ply", PLY.replace("vertex 2", "vertex -2"), "does not start with"),
        ("a.bin", b"\0" * 20, "not a whole number of points"),
        ("a.las", b"", "ends in one of"),
    ],
)
def test_bad_files_are_refused_with_their_name(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_from(tmp_path / name, content)


def test_real_file_with_padding_fields(shared_data):
    cloud = read_cloud(shared_data / "formats/clouds/padding_fields.pcd")
    plain = read_cloud(shared_data / "side_camera/clouds/000000.pcd")
    assert len(cloud) == 66781 and np.array_equal(cloud.xyz, plain.xyz) and cloud.intensity[:2].tolist() == [26, 18]
    # Its header misplaces these two fields, so what it points at is noise.
    assert cloud.ring is None and cloud.time_s is None


@pytest.mark.readers
def test_real_compressed_file(shared_data):
    cloud = read_cloud(shared_data / "formats/clouds/binary_compressed.pcd")
    plain = read_cloud(shared_data / "pandar_highway/clouds/000000.pcd")
    assert len(cloud) == 85546 and np.array_equal(cloud.xyz, plain.xyz) and np.array_equal(cloud.ring, plain.ring)
    assert np.allclose(cloud.time_s, plain.time_s, atol=1e-4)
