"""Clips: frames in, styled frames out, with the sound and timing kept."""
