import pickle
import weakref

import numpy as np
import pytest

from lcc_validator.compute.buffer_pool import BufferPool

SIZE = 100_000
UNTOUCHED, MARK = 0, 7


def marked(pool, size=SIZE):
    """The kernel's new pages are blank, so a mark shows that a buffer has been used before."""
    buffer = pool.take(size)
    buffer[:] = MARK
    return buffer


@pytest.mark.parametrize(
    ("size", "first_byte"),
    [(SIZE, MARK), (SIZE * 11 // 10, MARK), (SIZE * 9 // 10, MARK), (2 * SIZE, UNTOUCHED), (SIZE // 2, UNTOUCHED)],
)
def test_a_dropped_buffer_serves_the_next_message_of_a_similar_size(size, first_byte):
    pool = BufferPool()
    marked(pool)
    buffer = pool.take(size)
    assert (len(buffer), buffer[0]) == (size, first_byte)


@pytest.mark.parametrize(
    "view_of",
    [
        lambda buffer: buffer[8:].reshape(-1, 4),
        lambda buffer: buffer.data[8:].toreadonly(),
        lambda buffer: np.frombuffer(buffer.data[8:].toreadonly(), np.uint8),
        lambda buffer: np.asarray(buffer.data[8:].toreadonly(), np.uint8),
        lambda buffer: np.ndarray((10,), [("x", "u1"), ("y", "u1")], buffer.data[8:].toreadonly())["y"],
        lambda buffer: np.lib.stride_tricks.as_strided(np.ndarray((10,), np.uint8, buffer.data[8:]), (3, 3), (3, 1)),
        pickle.PickleBuffer,
    ],
)
def test_a_buffer_is_not_used_again_while_any_view_of_it_is_kept(view_of):
    pool = BufferPool()
    view = view_of(marked(pool))
    other = pool.take(SIZE)
    assert other[0] == UNTOUCHED
    del view
    assert pool.take(SIZE)[0] == MARK


def test_what_a_burst_needed_is_given_up_once_it_lies_idle():
    now = [0.0]
    pool = BufferPool(clock=lambda: now[0])
    burst = [marked(pool) for _ in range(5)]
    owners = [weakref.ref(getattr(buffer.base, "obj", buffer.base)) for buffer in burst]
    del burst
    held = []
    for now[0] in range(30):
        assert pool.take(SIZE)[0] == MARK
        held.append(sum(owner() is not None for owner in owners))
    assert (held[1], held[-1]) == (5, 1)
