"""Frames and where they come from: pairing, selection, motion and deskewing."""
