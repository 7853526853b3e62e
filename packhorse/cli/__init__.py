"""The packhorse command."""
