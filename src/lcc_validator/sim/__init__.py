"""A simulated rig whose calibration is known exactly."""
