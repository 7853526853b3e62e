"""Managed file transfer: no file lost, half-written or sent twice."""
