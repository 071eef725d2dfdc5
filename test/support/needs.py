"""What a test may find missing on somebody's machine."""

import os

import pytest


def lacking(reason):
    """Skip the test. The project's own CI has everything, so there it fails."""
    (pytest.fail if os.environ.get("LCC_NO_SKIPS") else pytest.skip)(reason)
