import cv2
import numpy as np
import pytest

from lcc_validator.errors import InputError
from lcc_validator.io.mask import read_mask

USABLE = np.repeat(np.arange(32)[:, None] < 20, 48, axis=1)
WHITE = np.uint8(USABLE) * 255


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.png", WHITE),
        ("ones.png", np.uint8(USABLE)),
        ("deep.png", np.uint16(USABLE) * 65535),
        ("colour.jpg", np.dstack([WHITE] * 3)),
        ("opaque.png", np.dstack([WHITE] * 3 + [np.full_like(WHITE, 255)])),
        ("erased.png", np.dstack([np.full_like(WHITE, 255)] * 3 + [WHITE])),
        ("painted_layer.png", np.dstack([0 * WHITE] * 3 + [255 - WHITE])),
    ],
)
def test_masks_as_people_draw_them(tmp_path, name, pixels):
    cv2.imwrite(str(tmp_path / name), pixels)
    assert np.array_equal(read_mask(tmp_path / name), USABLE)


def test_a_missing_or_black_mask_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"mask\.png: No such file"):
        read_mask(tmp_path / "mask.png")
    cv2.imwrite(str(tmp_path / "mask.png"), 0 * WHITE)
    with pytest.raises(InputError, match="black all over"):
        read_mask(tmp_path / "mask.png")
