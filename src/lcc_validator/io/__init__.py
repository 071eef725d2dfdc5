"""Calibration files, recordings and message decoding, all without ROS."""
