"""Naming the cause: convention errors, the lens, the clocks, and data that cannot serve."""
