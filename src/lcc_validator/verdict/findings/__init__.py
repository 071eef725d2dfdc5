"""Naming the cause: slips of convention, the lens, the clocks, and data that cannot serve."""
