from collections.abc import Collection
from datetime import datetime

from gateway.api.access import resolve_owner
from gateway.api.context import services
from gateway.api.definitions import Definitions, OwnedQuery, write_row
from gateway.api.ownership import owned
from gateway.api.problems import Problem, invalid
from gateway.api.uses import Uses
from gateway.keys.generating import requested_secrets
from gateway.keys.schemas import KeySchema
from shared.crypto.openpgp_keys import NEVER, BadKey, Key, examine
from shared.db.pool import Row, Tx
from shared.definitions.fields import NEEDS_A_VALUE
from shared.definitions.parsing import Json
from shared.errors import Failure, FileFailure

_USED = "SELECT FROM job_keys WHERE key_id = %s LIMIT 1"


class Keys(Definitions):
    noun, schema, filters = "key", KeySchema, OwnedQuery
    visible = f"""
        SELECT k.*, u.name AS owner, now() FROM keys k JOIN users u ON u.id = k.owner_id
        WHERE {owned("k.owner_id")}"""
    uses = Uses({"job": "id IN (SELECT job_id FROM job_keys WHERE key_id = %(id)s)"})

    def document(self, row: Row) -> Json:
        secrets = {name: value for name, value in _secrets(row).items() if value}
        # The fingerprint is read-only, and is here for the audit trail to tell which key took whose place.
        return {
            "name": row["name"],
            "owner": row["owner"],
            "fingerprint": row["spec"]["fingerprint"],
            **secrets,
        }

    def reply(self, row: Row) -> Json:
        return {"id": row["id"], "name": row["name"], "owner": row["owner"], **row["spec"], **_standing(row)}

    def secrets(self, row: Row) -> Collection[str]:
        return [name for name, value in _secrets(row).items() if value]

    def keep_secrets(self, document: Json, current: Row) -> Json:
        if not document.keys() & {"armored", "generate"} and not _secrets(current):
            raise invalid(
                "armored",
                "The stored key was encrypted with another PACKHORSE_SECRET_KEY. "
                "Restore that one, or enter the key anew.",
            )
        return document

    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        owner = resolve_owner(tx, document["owner"], current)
        values = {"name": document["name"], "owner_id": owner["id"]}
        if document["generate"]:
            secrets = requested_secrets(document, current, _secrets(current) if current else {})
        elif document["armored"]:
            secrets = {"armored": document["armored"], "passphrase": document["passphrase"] or ""}
        else:
            raise invalid("armored", NEEDS_A_VALUE)
        if not current or secrets != _secrets(current):
            values |= _examined(Key(document["name"], **secrets))
            if current and current["spec"]["private"] and not values["spec"]["private"]:
                raise invalid(
                    "armored",
                    "This is a public key, and saving it would erase the private key. "
                    "Give what `gpg --armor --export-secret-keys` prints, or store it under another name.",
                )
            values["secrets"] = services().vault.seal(secrets)
            if current and current["expires_at"] != values["expires_at"]:
                values["warned_at"] = None
        id = write_row(tx, "keys", values, current)
        # Only now: a change of owner has waited for any job that was being saved with this key.
        if current and current["owner_id"] != owner["id"] and tx.execute(_USED, [id]).rowcount:
            raise invalid("owner", "A job of the present owner uses this key.")
        return id


def _standing(row: Row) -> Json:
    """What the key is good for today."""
    spec = row["spec"]
    ended = [use for use, end in spec["usable_until"].items() if datetime.fromisoformat(end) <= row["now"]]
    status = "revoked" if spec["revoked"] else "expired" if ended else "valid"
    return {"status": status} | {f"can_{use}": False for use in ended}


def _examined(key: Key) -> Json:
    try:
        facts, public = examine(key)
    except BadKey as error:
        raise invalid(error.field, str(error)) from None
    except FileFailure as failure:
        raise invalid("armored", failure.message) from None
    except Failure as failure:
        raise Problem(503, failure.message) from None
    spec = {
        "fingerprint": facts.fingerprint,
        "user_ids": facts.user_ids,
        "algorithm": facts.algorithm,
        "private": facts.private,
        "can_encrypt": "encrypt" in facts.usable_until,
        "can_sign": "sign" in facts.usable_until,
        "usable_until": {use: end.isoformat() for use, end in facts.usable_until.items() if end != NEVER},
        "revoked": facts.revoked,
        "expires_at": facts.expires_at and facts.expires_at.isoformat(),
        "public": public,
    }
    return {"spec": spec, "expires_at": facts.expires_at}


def _secrets(row: Row) -> dict[str, str]:
    """Under a wrong secret key there are none, so that the owner can still enter them anew."""
    return services().vault.try_open(row["secrets"]) or {}
