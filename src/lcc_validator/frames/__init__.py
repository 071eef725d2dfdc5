"""Cloud and frame records, pairing, accumulation and motion."""
