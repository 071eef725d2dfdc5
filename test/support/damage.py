"""Seeded damage to files and messages. LCC_FUZZ=20 tries twenty times as many cases."""

import os
import random
import re
import tracemalloc

from lcc_validator.errors import InputError

EFFORT = int(os.environ.get("LCC_FUZZ", "1"))
_WORDS = [
    b"",
    b"0",
    b"-1",
    b"1e308",
    b"1e-320",
    b"nan",
    b"inf",
    b"65535",
    b"49999999",
    b"9" * 30,
    b"9" * 5000,
    b"[",
    b",",
]
_INTEGERS = [0, 1, 2, 255, 65535, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 0x7FC00000, 0x7F800000, 0x7F7FFFFF]


def damaged(data, generator):
    """What disks, interrupted copies and editors do, more often to the start, where the headers are."""
    at = generator.randrange(min(len(data), generator.choice([64, 400, len(data), len(data)])))
    size = generator.choice([1, 4, 32, 512])
    word = generator.choice(list(re.finditer(rb"[\w.+-]+", data[:2000])))
    return generator.choice(
        [
            data[:at],
            data[:at] + data[at + size :],
            data[: at + size] + data[at:],
            data[:at] + bytes(size) + data[at + size :],
            data[:at] + bytes([data[at] ^ 1 << generator.randrange(8)]) + data[at + 1 :],
            data[:at] + generator.choice(_INTEGERS).to_bytes(4, "little") + data[at + 4 :],
            data[: word.start()] + generator.choice(_WORDS) + data[word.end() :],
        ]
    )


def fuzz(read, data, rounds, max_bytes=50e6):
    read(data)
    tracemalloc.start()
    try:
        for seed in range(rounds * EFFORT):
            try:
                read(damaged(data, random.Random(seed)))
            except InputError as error:
                assert len(str(error).splitlines()) == 1 and len(str(error)) < 1000, seed
            assert tracemalloc.get_traced_memory()[1] < max_bytes, seed
    finally:
        tracemalloc.stop()


def fuzz_file(read, path, rounds, **limits):
    def rewritten(data):
        path.write_bytes(data)
        read()

    fuzz(rewritten, path.read_bytes(), rounds, **limits)
