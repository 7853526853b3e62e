from datetime import datetime

from gateway.api.access import caller, resolve_owner
from gateway.api.definitions import Definitions, merge, reset_nulls, write_row
from gateway.api.ownership import owned
from gateway.api.problems import Problem, invalid
from gateway.audit import trail
from gateway.connections.queries import resolve_connection
from gateway.imports.snapshots import why_no_snapshot
from gateway.jobs import (
    checks,
    dates,
    layer_lists,
    links,
    listing,
    numbers,
    overlaps,
    packing,
    removal,
    steps,
    zip_passwords,
)
from gateway.jobs.schemas import JobQuery, JobSchema, check_calendar
from gateway.jobs.source_schemas import OnlySourceSchema
from gateway.jobs.step_fields import kinds_with_a_field
from gateway.jobs.timing import attempt_limit
from gateway.pauses import fields as pause_fields
from gateway.users import tokens
from shared.db.pool import Row, Tx
from shared.definitions import kinds
from shared.definitions.connections.base import Role
from shared.definitions.kinds import Kind
from shared.definitions.parsing import Json, parse
from shared.definitions.steps import Source
from shared.mailboxes import entries
from shared.runs import pauses, queueing, sequences, successes
from shared.runs.records import Step
from shared.scheduling import deadlines

_IN_SPEC = (
    "timezone",
    "starts_at",
    "ends_at",
    "typed_dates",
    "allowed_days",
    "blackout",
    "holidays",
    "expect",
    "retry",
    "notify",
    "notify_also",
    "os_user",
    "exit_on_os_user_mismatch",
)


class Jobs(Definitions):
    noun, schema, filters = "job", JobSchema, JobQuery
    visible = f"""
        SELECT j.*, u.name AS owner, i.name AS import, n.name AS counter, f.name AS run_on_failure,
               (SELECT name FROM jobs WHERE id = j.success_job_id) AS run_on_success,
               (SELECT coalesce(jsonb_object_agg(c.id, c.name), '{{}}')
                FROM job_checkers JOIN connections c ON c.id = connection_id WHERE job_id = j.id) AS checkers,
               (SELECT jsonb_object_agg(a.id, a.name) FROM steps s JOIN jobs a ON a.id = s.answer_job_id
                WHERE s.job_id = j.id AND s.removed_at IS NULL) AS answer_jobs,
               (SELECT coalesce(jsonb_object_agg(c.name, c.id), '{{}}')
                FROM job_webhooks w JOIN connections c ON c.id = w.connection_id
                WHERE w.job_id = j.id) AS webhooks,
               (SELECT jsonb_object_agg(k.id, k.name)
                FROM job_keys JOIN keys k ON k.id = key_id WHERE job_id = j.id) AS keys,
               (SELECT jsonb_agg(to_jsonb(s) || jsonb_build_object(
                    'connection', c.name, 'paused', {pauses.is_on("s")},
                    'counts', {sequences.RECENT_COUNTS}) ORDER BY s.position)
                FROM steps s LEFT JOIN connections c ON c.id = s.connection_id
                WHERE s.job_id = j.id AND s.removed_at IS NULL) AS steps
        FROM jobs j JOIN users u ON u.id = j.owner_id
             LEFT JOIN imports i ON i.id = j.import_id LEFT JOIN counters n ON n.id = j.counter_id
             LEFT JOIN jobs f ON f.id = j.failure_job_id
        WHERE j.deleted_at IS NULL AND {owned("j.owner_id")}"""
    uses = links.USES

    def page(self, tx: Tx, query: Json) -> Json:
        return listing.list_jobs(tx, self.visible, query)

    def document(self, row: Row) -> Json:
        source, targets = row["steps"][0], _targets(row)
        document = {
            key: row[key]
            for key in ("name", "active", "owner", "import", "counter", "run_on_failure", "run_on_success")
        }
        document |= {
            key: value
            for key, value in dates.as_typed(row["spec"]).items()
            if key != "blackout" or caller().sees_all
        }
        for kind in kinds_with_a_field():
            step = step_of_kind(row, kind)
            document[kind.name] = step and step["spec"]
        unpacking, checking = step_of_kind(row, kinds.UNPACK), step_of_kind(row, kinds.FILE_CHECKS)
        document |= {
            "checks": checks.with_connection_names(checking["spec"]["checks"], row["checkers"])
            if checking
            else [],
            "source": source["spec"] | ({"connection": source["connection"]} if source["connection"] else {}),
            "schedule": source["schedule"],
            "targets": [
                links.with_answer_job_name(t["spec"], row["answer_jobs"])
                | {key: t[key] for key in ("name", "connection", "schedule")}
                for t in targets
            ],
            "webhooks": sorted(row["webhooks"]),
        }
        if source["spec"]["type"] not in ("query", "export"):
            document["source"]["unpack"] = unpacking["spec"]["unpack"] if unpacking else []
        return zip_passwords.without_ids(packing.with_key_names(document, row["keys"]))

    def changes(self, before: Row | None, after: Row | None) -> Json:
        return (
            super().changes(before, after)
            | zip_passwords.changes(before, after)
            | _pause_changes(before, after)
        )

    def reply(self, row: Row) -> Json:
        """Adds the defaults that follow from other fields, which are not stored so that they follow edits."""
        reply, source = super().reply(row), row["steps"][0]
        reply["next_run_at"] = _time(source["next_run_at"])
        reply |= {f"{field}_utc": _time(row["spec"][field]) for field in ("starts_at", "ends_at")}
        reply["derived"] = [] if "max_attempts" in reply["retry"] else ["retry.max_attempts"]
        reply["retry"] = reply["retry"] | {"max_attempts": attempt_limit(reply["retry"])}
        reply["source"]["endpoint_id"] = source["id"]
        if source["spec"]["type"] == "export":
            reply["source"]["next_since"] = _time(source["next_since"])
        if _is_searched(source["spec"]) and source["spec"].get("required") is None:
            reply["derived"].append("source.required")
            reply["source"]["required"] = parse(Source, source["spec"]).needs_a_file
        for target, step in zip(reply["targets"], _targets(row), strict=True):
            target |= {"endpoint_id": step["id"], "next_run_at": _time(step["next_run_at"])}
            target |= pause_fields.shown(step)
            target["next_seq"] = numbers.shown(row, step)
        return reply

    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        if not caller().is_admin:
            if document["blackout"]:
                raise Problem(
                    403, "Only an admin sets the blackout.", {"blackout": ["Only an admin sets it."]}
                )
            document["blackout"] = current and current["spec"]["blackout"]
        document = dates.with_instants(document)
        check_calendar(document)
        layer_lists.check_order(document)
        owner = resolve_owner(tx, document["owner"], current)
        bound = []
        if current and current["owner_id"] == owner["id"]:
            bound = [*current["webhooks"].values(), *(step["connection_id"] for step in current["steps"])]
            bound += map(int, current["checkers"])
        elif current and (other := links.job_that_names(tx, current["id"])):
            raise invalid(
                "owner", f"The present owner's job {other} runs this one, or awaits answers from it."
            )
        values = {
            "name": document["name"],
            "owner_id": owner["id"],
            "active": document["active"],
            "spec": {key: document[key] for key in _IN_SPEC},
            "import_id": _resolve_import(tx, document, owner),
            "counter_id": _resolve_owned(tx, "counter", document["counter"], owner).get("id"),
            "failure_job_id": links.resolve_follower(tx, "run_on_failure", document, owner, current),
            "success_job_id": links.resolve_follower(tx, "run_on_success", document, owner, current),
        }
        id = write_row(tx, "jobs", values, current)
        if current and current["owner_id"] != owner["id"]:
            tokens.revoke_for_job(tx, id, "The job has a new owner.")
        with_ids = packing.bind_keys(tx, id, document, owner, self.document(current) if current else None)
        zip_passwords.bind(tx, id, with_ids, current)
        with_ids["checks"] = checks.bind_connections(tx, id, document["checks"], owner, bound)
        with_ids["targets"] = links.bind_answer_jobs(tx, id, with_ids["targets"], owner)
        steps.store_steps(tx, id, with_ids, owner, bound, current, force)
        webhooks = {
            resolve_connection(tx, "webhooks", name, owner, [Role.WEBHOOK], bound)
            for name in document["webhooks"]
        }
        _set_webhooks(tx, id, list(webhooks))
        overlaps.check_job(tx, id)
        deadlines.follow_edit(tx, id, document, current["spec"] if current else None)
        queueing.reconsider(tx, id)
        successes.look_again(tx, id)
        entries.look_again(tx, [step.connection_id for step in queueing.live_steps(tx, id)[:1]])
        return id

    def edited_source(self, tx: Tx, job: Row, changes: Json) -> tuple[int, Json]:
        """The connection and the pull source that the job would have after these changes."""
        schema, document = OnlySourceSchema(), merge(self.document(job)["source"], changes)
        source = schema.load(reset_nulls(schema, {"source": document}))["source"]
        if source["type"] != "pull":
            raise Problem(409, "Only a pull source can be previewed.")
        del source["unpack"]  # The preview's run would store a password in it, and has no use for it.
        owner, bound = resolve_owner(tx, job["owner"], job), [job["steps"][0]["connection_id"]]
        return resolve_connection(
            tx, "source.connection", source["connection"], owner, [Role.FILES], bound
        ), source

    def remove(self, tx: Tx, current: Row, force: bool) -> None:
        if links.job_that_names(tx, current["id"]):
            raise self.uses.refuse_deletion(tx, self.noun, current)
        removal.remove_steps(tx, [Step.from_row(row) for row in current["steps"]], force)
        _set_webhooks(tx, current["id"], [])
        packing.release_keys(tx, current["id"])
        zip_passwords.release(tx, current["id"])
        checks.release_connections(tx, current["id"])
        successes.look_again(tx, current["id"])
        deadlines.forget(tx, current["id"])
        tokens.revoke_for_job(tx, current["id"], "The job was deleted.")
        update = """UPDATE jobs SET deleted_at = now(), active = false, import_id = NULL,
                                    counter_id = NULL, failure_job_id = NULL, success_job_id = NULL
                    WHERE id = %s"""
        tx.execute(update, [current["id"]])


def target_named(job: Row, name: str | None) -> Row:
    """The target's step; or the source's, for no name."""
    named = [step for step in job["steps"] if step["name"] == name]
    if not named:
        raise invalid("target", "The job has no target of this name.")
    return dict(named[0])


def step_of_kind(job: Row, kind: Kind) -> Row | None:
    return next((step for step in job["steps"] if step["kind"] == kind.name), None)


def _targets(row: Row) -> list[Row]:
    return [step for step in row["steps"] if step["kind"] == "delivery"]


def _pause_changes(before: Row | None, after: Row | None) -> Json:
    old = {step["id"]: pause_fields.shown(step) for step in _targets(before)} if before else {}
    return {
        f"targets.{position}.{field}": change
        for position, step in enumerate(_targets(after) if after else [])
        for field, change in trail.changes_between(
            old.get(step["id"], pause_fields.NO_PAUSE), pause_fields.shown(step)
        ).items()
    }


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _resolve_owned(tx: Tx, noun: str, name: str | None, owner: Row) -> Row:
    """The owner's import or counter, which can't be edited until the job is stored. Empty for no name."""
    if name is None:
        return {}
    select = f"SELECT * FROM {noun}s WHERE owner_id = %s AND name = %s FOR SHARE"
    found = tx.execute(select, [owner["id"], name]).fetchone()
    if found is None:
        raise invalid(noun, f"{owner['name']} has no {noun} of this name.")
    return found


def _resolve_import(tx: Tx, document: Json, owner: Row) -> int | None:
    found, source = _resolve_owned(tx, "import", document["import"], owner), document["source"]
    replaces_by_batch = found and found["spec"]["mode"] == "replace_batch"
    if replaces_by_batch and (reason := why_no_snapshot(source)):
        effect = "This import replaces its table with each pickup (replace_batch), so it would lose rows"
        raise invalid("import", f"{effect}: the source {reason}")
    return found.get("id")


def _is_searched(source: Json) -> bool:
    return bool(source.get("path")) and source["type"] != "mailbox"


def _set_webhooks(tx: Tx, job_id: int, connection_ids: list[int]) -> None:
    tx.execute("DELETE FROM job_webhooks WHERE job_id = %s", [job_id])
    tx.execute("INSERT INTO job_webhooks SELECT %s, unnest(%s::bigint[])", [job_id, connection_ids])
