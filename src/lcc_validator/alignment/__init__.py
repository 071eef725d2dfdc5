"""Estimating the extrinsic: the model of unknowns, the terms that score it, the optimiser and the search."""
