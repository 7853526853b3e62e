"""Packhorse's own database: the pool, the schema, and the SQL that bears invariants."""
