"""NumPy or CuPy, and the few operations that differ between them."""
