"""Pausing one connection, or one target."""
