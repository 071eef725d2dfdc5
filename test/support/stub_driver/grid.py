"""Prints, as JSON, how much of the card's memory a grid of poses takes on 50 frames of the largest size."""

import json
import os
import sys
from dataclasses import replace

import numpy as np

from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.features import extract
from lcc_validator.alignment.image_edges import LEVELS
from lcc_validator.alignment.model import Hypotheses
from lcc_validator.alignment.terms.edges import EdgeTerm
from lcc_validator.compute.gpu import CupyBackend
from lcc_validator.sim.rig import Rig

sys.setdlopenflags(os.RTLD_LAZY)
cupy = CupyBackend().xp
cupy.matmul = lambda left, right: cupy.empty((len(left), *right.shape[1:]), left.dtype)  # The stub has no cuBLAS.

rig, megabytes = Rig(lidar="spin32", size=(1200, 750)), {}
frames = FeatureSet([extract(rig.frame(), rig.calibration)] * 50, 50)
for name, lens in (("pinhole", frames.camera.lens), ("fisheye", Rig(lens="fisheye190").calibration.camera.lens)):
    start = Hypotheses.at(replace(frames.camera, lens=lens), rig.calibration.T_camera_lidar)
    edges = EdgeTerm.prepare(frames, start).thinned(4_000)
    edges.score_poses(start, np.repeat(start.poses, 4_000, 0), LEVELS - 1, CupyBackend())
    megabytes[name] = cupy.get_default_memory_pool().total_bytes() / 1e6
json.dump(megabytes, sys.stdout)
