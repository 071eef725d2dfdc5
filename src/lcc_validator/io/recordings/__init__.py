"""The kinds of recording. `io.recording.open_recording` picks among them."""
