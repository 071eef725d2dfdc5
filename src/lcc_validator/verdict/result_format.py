"""The version of the result JSON, which files and the node's verdict topic share."""

FORMAT_VERSION = 1
"""Raised when a key is removed or changes its meaning, not when one is added. The schema is in `report/`."""
