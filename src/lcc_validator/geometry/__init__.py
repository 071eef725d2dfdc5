"""Poses, lenses, projection and visibility."""
