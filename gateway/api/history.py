"""Pages of the tables that grow without end, at a cost that does not grow with them.

Such a table is a set of strands, such as one job's files, and an index holds each strand newest first.
A filter chooses strands, and a page merges their heads. The indexes are on `-id`, so that the planner can't
be tempted to walk the primary key instead, through all the newer rows of others.
"""


def newest(table: str, strands: str, belongs: str) -> str:
    """A query for the ids of `table`'s newest rows `t` that meet `belongs` for a row `s` of `strands`."""

    def top(count: str, floor: str = "%(floor)s") -> str:
        return f"""LATERAL (
            SELECT t.id FROM {table} t WHERE {belongs}
              AND -t.id >= -%(ceiling)s::bigint AND -t.id <= -{floor}::bigint
            ORDER BY -t.id LIMIT {count}) top"""

    few = "(SELECT 1 + 2 * %(rows)s / greatest(1, count(*)) FROM leading_strands)"
    # A few rows of each strand show how far back the page can reach, so that none is read further.
    return f"""
        WITH leading_strands AS (
            SELECT s.* FROM ({strands}) s, {top("1")} ORDER BY top.id DESC LIMIT %(rows)s),
        reach AS (
            SELECT top.id FROM leading_strands s, {top(few)}
            ORDER BY top.id DESC OFFSET %(rows)s - 1 LIMIT 1)
        SELECT top.id FROM leading_strands s, {top("%(rows)s", "coalesce((TABLE reach), %(floor)s)")}
        ORDER BY top.id DESC LIMIT %(rows)s"""
