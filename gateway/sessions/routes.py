from functools import partial

from flask import after_this_request, request

from gateway.api import cookie
from gateway.api.access import ROLES, allow, caller, public
from gateway.api.context import services, transaction
from gateway.api.parsing import Blueprint
from gateway.api.problems import Problem, invalid
from gateway.audit import trail
from gateway.sessions import admission, identities, passwords, queries, sign_in_log, sign_on
from gateway.sessions.schemas import PasswordSchema, SessionSchema, SignInSchema, SignOnSchema
from gateway.users.queries import Users, to_change
from shared.crypto.passwords import hashed
from shared.db import accounts
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

blueprint = Blueprint("sessions", __name__)


@blueprint.route("/session")
@public
@blueprint.response(200, SessionSchema)
def read() -> Json:
    """Tell who is signed in with this cookie, if anyone is."""
    if not (user := cookie.holder()):
        return _offers() | {"user": None, "csrf": None}
    with transaction() as tx:
        return _session(tx, user, cookie.token(), user["by_link"])


@blueprint.route("/session", methods=["POST"])
@public
@blueprint.arguments(SignInSchema)
@blueprint.response(200, SessionSchema)
def sign_in(proof: Json) -> Json:
    """Sign in, and get a cookie."""
    # Another site's page can post a form or plain text here, but browsers don't let it post this type.
    if request.mimetype != "application/json":
        raise Problem(415, "Send `Content-Type: application/json`.")
    if proof["link"]:
        return _sign_in_by_link(proof["link"])
    if proof["sign_on"]:
        return _sign_in_by_provider(proof["sign_on"])
    return _sign_in_by_password(proof["name"].strip(), proof["password"])


@blueprint.route("/session/sign-on", methods=["POST"])
@public
@blueprint.response(200, SignOnSchema)
def begin_sign_on() -> Json:
    """Begin single sign-on. POST /session ends it."""
    return sign_on.begin()


@blueprint.route("/session", methods=["DELETE"])
@public
@blueprint.response(204)
def sign_out() -> None:
    """Sign out."""
    if cookie.holder():
        with transaction() as tx:
            accounts.end_session(tx, cookie.token())
        after_this_request(partial(cookie.give, session_token=""))


@blueprint.route("/users/<id:id>/password", methods=["PUT"])
@allow(*ROLES)
@blueprint.arguments(PasswordSchema)
@blueprint.response(204)
def set_password(change: Json, id: int) -> None:
    """Set a user's password, and end the user's other sessions."""
    with transaction() as tx:
        former = queries.with_password(tx, to_change(tx, Users(), id)["name"])
    if former and id == caller().id and not caller().came_by_link:
        if not change["current"]:
            raise invalid("current", "Enter your present password.")
        if not passwords.is_right(former["name"], change["current"], former["hash"]):
            raise invalid("current", "This is not your present password.")
    password_hash = hashed(change["password"])
    with transaction() as tx:
        user = to_change(tx, Users(), id, lock=True)
        if identities.has_one(tx, id):
            raise Problem(409, f"{user['name']} signs in with single sign-on, and can't have a password.")
        queries.set_password(tx, user, password_hash, cookie.token())
        trail.record(tx, "edit", "user", user, {"password": {"secret": True}})


def _sign_in_by_link(link: str) -> Json:
    with sign_in_log.attempt("link") as attempt, transaction() as tx:
        user = accounts.link_holder(tx, link)
        if user is None:
            raise Problem(401, "This link is used up or too old. `packhorse admin-link` prints a new one.")
        if identities.has_one(tx, user["id"]):  # They will set no password, which is what ends other links.
            queries.use_up_link(tx, user["id"])
        return _begin_session(tx, user, attempt)


def _sign_in_by_password(name: str, password: str) -> Json:
    with sign_in_log.attempt("password") as attempt:
        with transaction() as tx:
            attempt.user, user = queries.named(tx, name), _password_user(tx, name)
        if passwords.is_right(name, password, user["hash"] if user else None):
            with transaction() as tx:
                if user and user == _password_user(tx, name):  # It may have changed during the check.
                    return _begin_session(tx, user, attempt)
        raise Problem(401, "The name or the password is wrong.")


def _password_user(tx: Tx, name: str) -> Row | None:
    user = queries.with_password(tx, name)
    return None if user and identities.has_one(tx, user["id"]) else user


def _sign_in_by_provider(answer: Json) -> Json:
    groups = sign_on.provider().settings.groups
    with sign_in_log.attempt("single_sign_on") as attempt:
        person = sign_on.identify(answer)
        attempt.details = {"subject": person.subject, "email": person.verified_email}
        with transaction() as tx:
            attempt.user = identities.user_of(tx, person)
        role = sign_on.role_of(person)
        with transaction() as tx:
            return _begin_session(tx, admission.admit(tx, person, role, groups), attempt)


def _begin_session(tx: Tx, user: Row, attempt: sign_in_log.Attempt) -> Json:
    by_link = attempt.method == "link"
    accounts.end_session(tx, cookie.token())
    token = accounts.begin_session(tx, user["id"], by_link)
    attempt.succeed(tx, user)
    after_this_request(partial(cookie.give, session_token=token))
    return _session(tx, user, token, by_link)


def _session(tx: Tx, user: Row, token: str, by_link: bool) -> Json:
    uses_sign_on = identities.has_one(tx, user["id"])
    return _offers() | {
        "user": user,
        "csrf": cookie.csrf_of(token),
        "needs_password": by_link and not uses_sign_on,
        "uses_sign_on": uses_sign_on,
    }


def _offers() -> Json:
    return {"offers_sign_on": True} if services().provider else {}
