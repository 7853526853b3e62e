from functools import partial

from flask import after_this_request, request

from gateway.api import cookie
from gateway.api.access import ROLES, allow, caller, public
from gateway.api.context import transaction
from gateway.api.parsing import Blueprint
from gateway.api.problems import Problem, invalid
from gateway.audit import trail
from gateway.sessions import passwords, queries
from gateway.sessions.schemas import PasswordSchema, SessionSchema, SignInSchema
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
    user = cookie.holder()
    return _session(user, cookie.token(), user["by_link"]) if user else {"user": None, "csrf": None}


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
    return _sign_in_by_password(proof["name"].strip(), proof["password"])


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
        queries.set_password(tx, user, password_hash, cookie.token())
        trail.record(tx, "edit", "user", user, {"password": {"secret": True}})


def _sign_in_by_link(link: str) -> Json:
    with transaction() as tx:
        user = accounts.link_holder(tx, link)
        if user is None:
            raise Problem(401, "This link is used up or too old. `packhorse admin-link` prints a new one.")
        return _begin_session(tx, user, by_link=True)


def _sign_in_by_password(name: str, password: str) -> Json:
    with transaction() as tx:
        user = queries.with_password(tx, name)
    if passwords.is_right(name, password, user["hash"] if user else None):
        with transaction() as tx:
            if user and user == queries.with_password(tx, name):  # It may have changed during the check.
                return _begin_session(tx, user, by_link=False)
    raise Problem(401, "The name or the password is wrong.")


def _begin_session(tx: Tx, user: Row, by_link: bool) -> Json:
    accounts.end_session(tx, cookie.token())
    token = accounts.begin_session(tx, user["id"], by_link)
    after_this_request(partial(cookie.give, session_token=token))
    return _session(user, token, by_link)


def _session(user: Row, token: str, by_link: bool) -> Json:
    return {"user": user, "csrf": cookie.csrf_of(token), "needs_password": by_link}
