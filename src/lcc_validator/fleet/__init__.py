"""Checks as jobs: one, or many in parallel and resumed."""
