"""Estimating the extrinsic from edges that the cloud and the image share."""
