"""Tells whether a LiDAR-camera calibration is right."""

__version__ = "0.1.0"
