"""Each operation of the CuPy back end against NumPy's and OpenCV's."""

import cv2
import numpy as np
import pytest

from lcc_validator.compute.backend import Moments
from lcc_validator.compute.cpu import NumpyBackend

CPU = NumpyBackend()
RANDOM = np.random.default_rng(0)
IMAGE = cv2.resize(RANDOM.integers(0, 256, (40, 50, 3), np.uint8), (333, 201), interpolation=cv2.INTER_CUBIC)


@pytest.fixture(params=["numpy", "cupy"])
def backend(request, gpu):
    return CPU if request.param == "numpy" else gpu


def greatest_keys(shape, pixel, keys):
    plane = np.zeros(shape, keys.dtype)
    np.maximum.at(plane.reshape(-1), pixel, keys)
    return plane


@pytest.mark.parametrize("low", [10, 50, 120])
def test_edges_are_opencvs_to_the_pixel(gpu, low):
    finder = gpu.edge_finder()
    finder.begin(*gpu.upload(IMAGE), low, 2 * low)
    grey, edges = gpu.download(*finder.planes())
    assert cv2.absdiff(grey, cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY)).max() <= 1
    assert edges.any() and np.array_equal(edges, cv2.Canny(grey, low, 2 * low))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (70, 64), (90, 331)])
def test_near_is_what_a_distance_transform_says(backend, shape):
    specks = np.zeros(shape, np.uint8)
    specks.flat[[0, -1, *RANDOM.integers(specks.size, size=4)]] = 255
    pixel = np.arange(specks.size // 3, specks.size)
    wanted, distance_px = pixel % 7 > 0, cv2.distanceTransform(~specks, cv2.DIST_L2, 3).ravel()[pixel]
    edges, *points = backend.upload(specks, wanted, pixel)
    for radius_px in (1.0, 2.5, 5.0, 6.5, 12.5, 20.0):
        (near,) = backend.download(backend.near(edges, radius_px, *points))
        assert np.array_equal(near, wanted & (distance_px < radius_px))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_sums_take_the_wanted_elements_alone(backend, dtype):
    wanted, (a, b) = RANDOM.random(50_000) < 0.3, RANDOM.uniform(0.1, 200, (2, 50_000)).astype(np.float32)
    sent = backend.upload(wanted, a, b.astype(dtype))
    count, sums = backend.download(backend.count(sent[0]), backend.moments(*sent))
    a, b = a[wanted].astype(float), b.astype(dtype)[wanted].astype(float)
    assert count == len(a)
    np.testing.assert_allclose(sums, Moments(len(a), a.sum(), b.sum(), a @ a, b @ b, a @ b, a.min(), a.max()))


def test_closed_splat(backend):
    pixel, keys = RANDOM.integers(0, 6000, 900), RANDOM.integers(0, 256, 900, np.uint8)
    (closed,) = backend.download(backend.closed_splat((60, 100), *backend.upload(pixel, keys), 5))
    square = np.ones((5, 5), np.uint8)
    assert np.array_equal(closed, cv2.erode(cv2.dilate(greatest_keys((60, 100), pixel, keys), square), square))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("footprint", [np.ones((1, 1)), np.ones((9, 5)), [[1, 1, 0], [1, 1, 0], [0, 0, 0]]])
def test_the_dot_with_the_greatest_key_is_in_front(backend, dtype, footprint):
    image, footprint = np.tile(IMAGE, (4, 1, 1)), np.array(footprint, np.uint8)  # It takes a CPU several strips.
    pixel, keys = RANDOM.integers(20_000, 250_000, 30_000), RANDOM.integers(0, np.iinfo(dtype).max, 30_000, dtype)
    palette = RANDOM.integers(0, 256, (256, 3), np.uint8)
    *sent, colours = backend.upload(image, pixel, keys, palette)
    (painted,) = backend.download(backend.dots(*sent, footprint, colours))
    codes = cv2.dilate(greatest_keys(image.shape[:2], pixel, keys), footprint).astype(np.uint8)
    assert np.array_equal(painted, np.where(codes[..., None], palette[codes], image))


def test_paint(backend):
    codes = RANDOM.integers(0, 4, IMAGE.shape[:2], np.uint8) * 85
    palette = RANDOM.integers(0, 256, (256, 3), np.uint8)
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
