"""Timings, as ratios to peers in the same run, and checks at large sizes."""
