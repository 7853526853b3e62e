"""Finds or makes the user for someone whom the provider has named, and follows their groups."""

import logging
from itertools import chain, count

from flask import g

from gateway.api.access import TEAM, Caller
from gateway.api.problems import Problem
from gateway.audit import trail
from gateway.sessions import identities
from gateway.sessions.id_tokens import Person
from gateway.users.queries import Users
from gateway.users.teams import Teams
from shared.db.pool import Row, Tx
from shared.process.sign_on_settings import GroupMap

log = logging.getLogger(__name__)

_SIGN_ON = Caller(trail.NO_USER, "single-sign-on", "admin")
"""Who makes these changes, as the audit trail tells it."""
_RESERVED_NAMES = ("admin", "sftp-server", trail.STRANGER, _SIGN_ON.name)
_LONGEST_NAME = 80


def admit(tx: Tx, person: Person, role: str, groups: GroupMap) -> Row:
    g.caller = _SIGN_ON
    # Or two tabs could each make a user for one person.
    tx.execute("SELECT pg_advisory_xact_lock(hashtext('packhorse single sign-on'))")
    if found := identities.user_of(tx, person) or _join_by_address(tx, person):
        user = _follow_role(tx, Users().get(tx, found["id"], lock=True), person, role)
    else:
        name = _free_name(tx, person.wanted_name, groups)
        user = Users().save(tx, {"name": name, "email": person.verified_email, "role": role})
    identities.confirm(tx, person, user["id"])
    granted = groups.teams_of(person.groups)
    for team in sorted(groups.teams):
        _follow_team(tx, user, team, is_member=team in granted)
    return Users().get(tx, user["id"])


def _join_by_address(tx: Tx, person: Person) -> Row | None:
    select = f"SELECT * FROM users WHERE role <> '{TEAM}' AND lower(email) = lower(%s)"
    holders = tx.execute(select, [person.verified_email]).fetchall()
    for holder in holders:
        _require_active(holder)  # Or a disabled user could come back as a new one.
    if len(holders) != 1 or identities.has_one(tx, holders[0]["id"]):
        return None
    user = holders[0]
    tx.execute("DELETE FROM sessions WHERE user_id = %s", [user["id"]])
    joined = {"single_sign_on": {"from": None, "to": person.subject}}
    trail.record(tx, "edit", "user", user, joined, reason=f"The provider has verified {user['email']}.")
    return user


def _follow_role(tx: Tx, user: Row, person: Person, role: str) -> Row:
    _require_active(user)
    document = Users().document(user)
    wanted = document | {"role": role, "email": user["email"] or person.verified_email}
    if wanted == document:
        return user
    try:
        return Users().save(tx, wanted, user)
    except Problem as problem:
        raise Problem(403, f"Your groups give you the role {role}. {problem.detail}") from None


def _follow_team(tx: Tx, user: Row, name: str, is_member: bool) -> None:
    found = next((row for row in _names(tx) if row["name"].casefold() == name.casefold()), None)
    if found is None:
        if is_member:
            Teams().save(tx, {"name": name, "members": [user["name"]]})
    elif found["role"] != TEAM:
        log.warning("PACKHORSE_OIDC_GROUPS names the team %s, but that is a user's name.", name)
    elif is_member != (found["name"] in user["teams"]):
        team = Teams().get(tx, found["id"], lock=True)
        members = [each for each in team["members"] if each != user["name"]]
        if is_member:
            members.append(user["name"])
        Teams().save(tx, Teams().document(team) | {"members": members}, team)


def _free_name(tx: Tx, wanted: str, groups: GroupMap) -> str:
    local_part = wanted.partition("@")[0]
    plain = "".join(each for each in local_part if each.isalnum() or each in " ._-")
    stem = plain[:_LONGEST_NAME].strip(" .") or "user"
    taken = {name.casefold() for name in (*_RESERVED_NAMES, *groups.teams, *(r["name"] for r in _names(tx)))}
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in candidates if name.casefold() not in taken)


def _names(tx: Tx) -> list[Row]:
    return tx.execute("SELECT id, name, role FROM users").fetchall()


def _require_active(user: Row) -> None:
    if not user["active"]:
        raise Problem(403, f"The user {user['name']} is disabled in Packhorse. Ask an admin.")
