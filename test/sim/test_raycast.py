import numpy as np
import pytest

from lcc_validator.sim import raycast, textures
from lcc_validator.sim.scenes import SCENES
from lcc_validator.sim.shapes import Builder, Finish

PLAIN = Finish("blank", (1, 1, 1), 1.0)


def test_ranges_to_each_kind_of_shape():
    build = Builder()
    build.box((5, 0, -1), (2, 2, 2), PLAIN)
    build.ball((0, 7, 0), (1, 2, 3), PLAIN)
    build.post((-90, 0, -1), 0.04, 2, PLAIN)
    build.panel((0, -3, 0), (1, 0, 0), (0, 0, 1), PLAIN)  # faces away
    directions = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]], np.float32).T[None]
    range_m, hit = raycast.cast(build.shapes(), np.zeros((1, 3, 1), np.float32), directions)
    assert range_m[0] == pytest.approx([4, 5, 89.96, raycast.MISS_M], abs=1e-4)
    assert hit[0, 3] == -1


def test_culling_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    shapes = SCENES["street"].stage(0, np.zeros(3)).shapes
    shapes = shapes[np.linalg.norm(shapes["centre"], axis=1) < 25]
    directions = rng.normal(size=(70, 3, 1)) * [[1], [1], [0.2]] + rng.normal(size=(70, 3, 16)) * 0.03
    directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).astype(np.float32)
    origins = (rng.uniform(-0.4, 0.4, (70, 3, 16)) + [[0], [0], [1.5]]).astype(np.float32)
    culled = raycast.cast(shapes, origins, directions)

    packet, shape = np.indices((70, len(shapes))).reshape(2, -1)
    facing = raycast._facing(shapes, np.array([-0.4, -0.4, 1.1, -0.4, -0.4, -1.9]))[shape]
    monkeypatch.setattr(raycast, "_candidates", lambda *_: (packet[facing], shape[facing], np.zeros(facing.sum())))
    assert len(np.unique(culled[1])) > 20
    assert np.allclose(culled[0], raycast.cast(shapes, origins, directions)[0], atol=1e-4)


@pytest.mark.parametrize("count", [1, 17, 5000])
def test_packets_hold_every_ray(count):
    across, down = np.random.default_rng(0).random((2, count))
    assert np.unique(raycast.packets(across, down, 16)).tolist() == list(range(count))


@pytest.mark.parametrize("texels", [2, 4, 16])
def test_no_level_of_a_texture_is_shifted(texels):
    u = (np.arange(1024, dtype=np.float32)[None] + 0.5) / 1024
    pattern, half, sharp = (np.full_like(u, value) for value in (textures.NAMES.index("sign1"), 0.5, 0))
    fine, coarse = (
        np.fft.rfft(textures.sample(pattern, u, half, sharp + width, sharp)[0, :, 0])[1] for width in (0, texels / 256)
    )
    assert abs(np.angle(coarse / fine)) / (2 * np.pi) * 256 < 0.05 * texels
