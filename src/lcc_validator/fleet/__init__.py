"""Batches: many checks, run in parallel and resumed."""
