import cv2
import numpy as np
import pytest

from lcc_validator.io.jpeg_encoder import JpegEncoder


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_UNCHANGED)


@pytest.mark.parametrize("quality", [1, 80, 100])
@pytest.mark.parametrize("shape", [(1, 1), (16, 9), (17, 40), (32, 1), (33, 17), (47, 16), (375, 1242), (480, 640)])
def test_the_joined_halves_decode_to_what_the_whole_does(shape, quality, capfd):
    picture = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    whole = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    jpeg = JpegEncoder().encode(picture, quality)
    assert np.array_equal(decoded(jpeg), decoded(whole))
    assert jpeg.count(b"\xff\xd0") == (shape[0] > 16)
    assert not capfd.readouterr().err  # libjpeg only warns of a damaged stream.


@pytest.mark.slow
def test_a_picture_too_large_for_one_restart_interval_is_encoded_whole():
    picture = np.zeros((4096, 8192, 3), np.uint8)
    picture[-16:] = 200
    assert np.array_equal(decoded(JpegEncoder().encode(picture, 80))[-8:], picture[-8:])
