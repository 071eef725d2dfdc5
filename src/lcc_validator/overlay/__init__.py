"""Per-frame cues and drawing."""
