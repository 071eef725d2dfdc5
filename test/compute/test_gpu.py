"""Each operation of the CuPy back end against NumPy's and OpenCV's."""

import cv2
import numpy as np
import pytest

from lcc_validator.compute.cpu import NumpyBackend

CPU = NumpyBackend()
RANDOM = np.random.default_rng(0)
IMAGE = cv2.resize(RANDOM.integers(0, 256, (40, 50, 3), np.uint8), (333, 201), interpolation=cv2.INTER_CUBIC)


def test_grey(gpu):
    (grey,) = gpu.download(gpu.grey(*gpu.upload(IMAGE)))
    assert cv2.absdiff(grey, CPU.grey(IMAGE)).max() <= 1


@pytest.mark.parametrize("low", [10, 50, 120])
def test_edges_are_opencvs_to_the_pixel(gpu, low):
    grey = CPU.grey(IMAGE)
    (edges,) = gpu.download(gpu.edges(*gpu.upload(grey), low, 2 * low))
    assert edges.any() and np.array_equal(edges, cv2.Canny(grey, low, 2 * low))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("footprint", [np.ones((1, 1)), np.ones((9, 5)), [[1, 1, 0], [1, 1, 0], [0, 0, 0]]])
def test_dilate(gpu, dtype, footprint):
    plane, footprint = RANDOM.integers(0, np.iinfo(dtype).max, (37, 53), dtype), np.array(footprint, np.uint8)
    assert np.array_equal(*gpu.download(gpu.dilate(*gpu.upload(plane), footprint)), CPU.dilate(plane, footprint))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_splat_keeps_the_greatest_key_on_both_back_ends(gpu, dtype):
    pixel, keys = RANDOM.integers(0, 600, 2000), RANDOM.integers(0, np.iinfo(dtype).max, 2000, dtype)
    expected = np.zeros(600, dtype)
    np.maximum.at(expected, pixel, keys)
    for backend in (CPU, gpu):
        (plane,) = backend.download(backend.splat((20, 30), *backend.upload(pixel, keys)))
        assert np.array_equal(plane.ravel(), expected)


def test_paint_on_both_back_ends(gpu):
    codes = RANDOM.integers(0, 4, IMAGE.shape[:2], np.uint8) * 85
    palette = RANDOM.integers(0, 256, (256, 3), np.uint8)
    for backend in (CPU, gpu):
        (painted,) = backend.download(backend.paint(*backend.upload(IMAGE, codes, palette)))
        assert np.array_equal(painted, np.where(codes[..., None], palette[codes], IMAGE))


def test_arrays_of_any_layout_come_back_unchanged(gpu):
    points = np.zeros(100, [("tag", "u1"), ("xyz", "f4", 3), ("time", "f8"), ("big", ">u2")])
    for name in points.dtype.names:
        points[name] = RANDOM.uniform(0, 200, points[name].shape)
    fields = [points[name] for name in points.dtype.names]
    arrays = [*fields, IMAGE[:, :100], IMAGE[::-1], IMAGE[:0], IMAGE > 9, np.array(2.5)]
    for sent, received in zip(arrays, gpu.download(*gpu.upload(*arrays))):
        assert np.array_equal(sent, received)
