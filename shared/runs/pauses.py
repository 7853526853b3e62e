"""The pause of one connection or one target. `shared/db/installation.py` has that of everything."""


def is_on(row: str) -> str:
    """As SQL, whether the connection or the step that has this alias is itself paused."""
    return f"({row}.paused_at IS NOT NULL AND coalesce({row}.paused_until > now(), true))"
