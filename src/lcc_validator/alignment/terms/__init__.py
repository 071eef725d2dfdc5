"""One file for each kind of evidence. `base.py` says what a term must offer."""
