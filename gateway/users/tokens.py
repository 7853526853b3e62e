"""Making, listing and revoking tokens, each with its entry in the audit trail."""

from datetime import datetime

from gateway.api.access import TEAM, caller
from gateway.api.paging import find_page
from gateway.api.problems import Problem, invalid, not_found
from gateway.audit import trail
from shared.db import accounts
from shared.db.pool import Row, Tx, one
from shared.definitions.parsing import Json

_TOKENS = """
    SELECT t.id, t.user_id, u.name AS user, t.name, t.scope, t.job_id, j.name AS job, t.created_at,
           t.expires_at, coalesce(t.expires_at <= now(), false) AS expired,
           (SELECT name FROM users WHERE id = t.made_by) AS made_by
    FROM tokens t JOIN users u ON u.id = t.user_id LEFT JOIN jobs j ON j.id = t.job_id"""
# Locked, or a token could be made just after the job's deletion or its new owner has revoked the others.
_LOCK_JOB = "SELECT FROM jobs WHERE id = %s AND owner_id = %s AND deleted_at IS NULL FOR SHARE"
_TAKES_UPLOADS = """SELECT FROM steps WHERE job_id = %s AND removed_at IS NULL
                    AND kind = 'pickup' AND spec->>'type' = 'upload'"""
_UNFITTING_SCOPES = {
    (TEAM, "api"): "A team's token is for a site agent or for uploads. People call the API with their own.",
    ("monitor", "upload"): "A monitor can't upload files.",
    ("auditor", "upload"): "An auditor can't upload files.",
    ("auditor", "agent"): "An auditor can't run a site agent.",
}


def create(tx: Tx, user: Row, name: str, scope: str, job_id: int | None, expires_at: datetime | None) -> Row:
    if expires_at and one(tx.execute("SELECT %s <= now() AS is_past", [expires_at]))["is_past"]:
        raise invalid("expires_at", "Must be in the future.")
    _require_fitting_scope(user, scope)
    if job_id:
        _require_upload_job(tx, user, job_id)
    issued = accounts.issue_token(tx, user["id"], name, scope, job_id, expires_at, caller().id)
    token = one(tx.execute(f"{_TOKENS} WHERE t.id = %s", [issued["id"]]))
    _audit(tx, "create", token)
    return token | issued


def page(tx: Tx, user_id: int, query: Json) -> Json:
    return find_page(tx, _TOKENS, query | {"user_id": user_id})


def revoke(tx: Tx, user_id: int, token_id: int) -> None:
    if not _revoke(tx, "t.user_id = %s AND t.id = %s", [user_id, token_id]):
        raise not_found("token")


def revoke_for_job(tx: Tx, job_id: int, reason: str) -> None:
    _revoke(tx, "t.job_id = %s", [job_id], reason=reason)


def revoke_all(tx: Tx, user_id: int, reason: str) -> None:
    _revoke(tx, "t.user_id = %s", [user_id], reason=reason)


def exists(tx: Tx, token_id: int) -> bool:
    return bool(tx.execute("SELECT FROM tokens WHERE id = %s", [token_id]).rowcount)


def _require_fitting_scope(user: Row, scope: str) -> None:
    if not user["active"]:
        raise Problem(409, f"{user['name']} is disabled.")
    if refusal := _UNFITTING_SCOPES.get((user["role"], scope)):
        raise invalid("scope", refusal)


def _require_upload_job(tx: Tx, user: Row, job_id: int) -> None:
    if not tx.execute(_LOCK_JOB, [job_id, user["id"]]).rowcount:
        raise invalid(
            "job_id", f"{user['name']} has no job with this id. Make the token for the job's owner."
        )
    if not tx.execute(_TAKES_UPLOADS, [job_id]).rowcount:
        raise invalid("job_id", "The job's source is not of type upload.")


def _revoke(tx: Tx, condition: str, values: list[int], **details: str) -> list[Row]:
    found = tx.execute(f"{_TOKENS} WHERE {condition} ORDER BY t.id FOR UPDATE OF t", values).fetchall()
    for token in found:
        tx.execute("DELETE FROM tokens WHERE id = %s", [token["id"]])
        _audit(tx, "delete", token, **details)
    return found


def _audit(tx: Tx, action: str, token: Row, **details: str) -> None:
    if token["job_id"]:
        details |= {key: token[key] for key in ("job", "job_id")}
    if token["expires_at"]:
        details["expires_at"] = token["expires_at"].isoformat()
    trail.record(tx, action, "token", token, None, user=token["user"], scope=token["scope"], **details)
