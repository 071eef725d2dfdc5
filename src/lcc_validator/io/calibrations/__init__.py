"""Calibrations as other tools, CameraInfo and tf hold them."""
