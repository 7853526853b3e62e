"""Gives what a user or a team owns to another. References are by id, so they all stay as they are."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass

from gateway.api.access import caller
from gateway.api.problems import Problem, invalid
from gateway.audit import trail
from gateway.users import loans
from gateway.users.queries import OWNED
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json
from shared.runs import queueing

_MOST_NAMED = 10

_LOCK_JOBS = "SELECT FROM jobs WHERE owner_id = %(id)s ORDER BY id FOR NO KEY UPDATE"
# Nothing new can be made for the owner while this is held.
_LOCK_OWNER = "SELECT FROM users WHERE id = %(id)s FOR UPDATE"
_BELONGINGS = " UNION ALL ".join(
    f"SELECT '{kind}' AS kind, id, name FROM {kind}s WHERE {condition}" for kind, condition in OWNED.items()
)
_REFERENCES = """
    SELECT j.id AS job_id, named.* FROM jobs j, LATERAL (
        VALUES ('import', import_id), ('counter', counter_id),
               ('job', failure_job_id), ('job', success_job_id)
        UNION ALL SELECT 'key', key_id FROM job_keys WHERE job_id = j.id
        UNION ALL SELECT 'job', answer_job_id FROM steps WHERE job_id = j.id AND removed_at IS NULL
    ) named (kind, id) WHERE j.owner_id = %(id)s AND j.deleted_at IS NULL AND named.id IS NOT NULL"""
# A partner or an agent holds these, and could not go on with one of the former owner's.
_MOVE_TOKENS = """
    UPDATE tokens SET user_id = %(to)s, made_by = coalesce(made_by, user_id)
    WHERE user_id = %(id)s AND (job_id = ANY(%(jobs)s) OR scope = 'agent' AND %(is_whole)s)
    RETURNING 'token' AS kind, id, name"""
_WITH_AN_AGENT = """
    SELECT DISTINCT j.name FROM jobs j JOIN steps s ON s.job_id = j.id AND s.removed_at IS NULL
    LEFT JOIN connections c ON c.id = s.connection_id
    WHERE j.id = ANY(%s) AND (s.by_agent OR c.type = 'agent') ORDER BY j.name"""


@dataclass(frozen=True, order=True)
class Belonging:
    kind: str
    name: str
    id: int


def hand_over(tx: Tx, giver: Row, taker: Row, job_names: Collection[str] | None) -> Json:
    """All that `giver` owns, or else these jobs and all that is tied to them."""
    if giver["id"] == taker["id"]:
        raise invalid("to", "Name another owner.")
    tx.execute(_LOCK_JOBS, giver)
    tx.execute(_LOCK_OWNER, giver)
    moving = sorted(Belonging(**row) for row in tx.execute(_BELONGINGS, giver))
    if job_names is not None:
        moving = _tied_to(tx, giver, moving, job_names)
    _require_free_names(tx, moving, taker)
    ids = {kind: [each.id for each in moving if each.kind == kind] for kind in OWNED}
    lent = _lend_connections(tx, giver, taker, loans.needed_by(tx, ids["job"], ids["import"]))
    for each in moving:
        _move(tx, each, giver, taker)
    values = {"id": giver["id"], "to": taker["id"], "jobs": ids["job"], "is_whole": job_names is None}
    tokens = sorted(Belonging(**row) for row in tx.execute(_MOVE_TOKENS, values))
    if job_names is None:  # Deleted jobs too, for their history.
        tx.execute("UPDATE jobs SET owner_id = %(to)s WHERE owner_id = %(id)s", values)
        tx.execute("DELETE FROM agents WHERE user_id = %(id)s", values)
    return {
        "to": taker["name"],
        "items": [asdict(each) for each in (*moving, *tokens)],
        "lent": lent,
        "warnings": _warnings(tx, giver, taker, ids["job"] if job_names else [], tokens),
    }


def _tied_to(tx: Tx, giver: Row, owned: list[Belonging], job_names: Collection[str]) -> list[Belonging]:
    """A definition refers only to those of its own owner, so whatever is tied to a job must move with it."""
    jobs = {each.name: (each.kind, each.id) for each in owned if each.kind == "job"}
    if unknown := set(job_names) - set(jobs):
        raise invalid("jobs", f"{giver['name']} has no job named {min(unknown)}.")
    ties = defaultdict(set)
    for row in tx.execute(_REFERENCES, giver):
        job, named = ("job", row["job_id"]), (row["kind"], row["id"])
        ties[job].add(named)
        ties[named].add(job)
    reached = frontier = {jobs[name] for name in job_names}
    while frontier := {other for each in frontier for other in ties[each]} - reached:
        reached = reached | frontier
    return [each for each in owned if (each.kind, each.id) in reached]


def _require_free_names(tx: Tx, moving: list[Belonging], taker: Row) -> None:
    taken = {(row["kind"], row["name"]) for row in tx.execute(_BELONGINGS, taker)}
    if clashes := [f"the {each.kind} {each.name}" for each in moving if (each.kind, each.name) in taken]:
        listed = ", ".join(clashes[:_MOST_NAMED]) + (", and more" if len(clashes) > _MOST_NAMED else "")
        raise Problem(
            409, f"Nothing was moved, as {taker['name']} has the same name for {listed}. Rename first."
        )


def _lend_connections(tx: Tx, giver: Row, taker: Row, needed: list[int]) -> list[str]:
    """Not those that have been taken back from the giver, since someone meant those jobs to stop."""
    taken_back = {row["id"] for row in loans.lacking(tx, needed, giver)}
    lacking = loans.lacking(tx, [id for id in needed if id not in taken_back], taker)
    names = sorted(row["name"] for row in lacking)
    if lacking and not caller().is_admin:
        raise Problem(409, f"Nothing was moved. Ask an admin to lend {', '.join(names)} to {taker['name']}.")
    loans.lend(tx, lacking, taker, f"{giver['name']} has handed over what uses it.")
    return names


def _move(tx: Tx, thing: Belonging, giver: Row, taker: Row) -> None:
    update = f"UPDATE {thing.kind}s SET owner_id = %s, version = version + 1 WHERE id = %s"
    tx.execute(update, [taker["id"], thing.id])
    if thing.kind == "job":
        queueing.reconsider(tx, thing.id)
    if thing.kind == "key":
        tx.execute("UPDATE keys SET warned_at = NULL WHERE id = %s", [thing.id])
    changes = trail.changes_between({"owner": giver["name"]}, {"owner": taker["name"]})
    trail.record(tx, "edit", thing.kind, asdict(thing), changes, reason="It was handed over.")


def _warnings(
    tx: Tx, giver: Row, taker: Row, without_agents: list[int], tokens: list[Belonging]
) -> list[str]:
    """`without_agents` are the jobs that move while the giver's agents stay."""
    warnings = [
        f"The job {row['name']} needs a site agent that has a token of {taker['name']}."
        for row in tx.execute(_WITH_AN_AGENT, [without_agents])
    ]
    if tokens:
        warnings.append(
            f"Partners' and agents' tokens go on working. Replace any that {giver['name']} may have kept."
        )
    return warnings
