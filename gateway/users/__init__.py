"""Users and teams, their tokens, and what they own."""
