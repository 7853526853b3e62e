"""Queues, workers and metrics."""
