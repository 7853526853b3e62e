from psycopg import Rollback

from gateway.api.access import ROLES, WRITERS, allow, caller, resolve_owner
from gateway.api.context import transaction
from gateway.api.definitions import Definitions, add_routes
from gateway.api.paging import page_of
from gateway.api.parsing import Blueprint
from gateway.audit import trail
from gateway.users import hand_over, tokens
from gateway.users.queries import Users, to_change
from gateway.users.schemas import HandedOverSchema, HandOverSchema, TokenQuery, TokenSchema, UserSchema
from gateway.users.teams import Teams
from shared.definitions.parsing import Json

blueprint = Blueprint("users", __name__)
teams_blueprint = Blueprint("teams", __name__)


@blueprint.route("/users/me")
@allow(*ROLES)
@blueprint.response(200, UserSchema)
def me() -> Json:
    """Read the token's own user."""
    with transaction() as tx:
        return Users().get(tx, caller().id)


def _add_owner_routes(blueprint: Blueprint, kind: Definitions, token_holders: tuple[str, ...]) -> None:
    """What users and teams have in common, as owners."""
    add_routes(blueprint, kind)
    one_of_them = f"/{kind.noun}s/<id:id>"

    @blueprint.route(f"{one_of_them}/tokens", methods=["POST"])
    @allow(*token_holders)
    @blueprint.arguments(TokenSchema)
    @blueprint.response(201, TokenSchema)
    def create_token(token: Json, id: int) -> Json:
        """Make a token."""
        with transaction() as tx:
            return tokens.create(tx, to_change(tx, kind, id, lock=True), **token)

    @blueprint.route(f"{one_of_them}/tokens")
    @allow(*kind.readers)
    @blueprint.arguments(TokenQuery, location="query")
    @blueprint.response(200, page_of(TokenSchema))
    def list_tokens(query: Json, id: int) -> Json:
        """List tokens."""
        with transaction() as tx:
            return tokens.page(tx, kind.get(tx, id)["id"], query)

    @blueprint.route(f"{one_of_them}/tokens/<id:token_id>", methods=["DELETE"])
    @allow(*token_holders)
    @blueprint.response(204)
    def revoke_token(id: int, token_id: int) -> None:
        """Revoke a token."""
        with transaction() as tx:
            tokens.revoke(tx, to_change(tx, kind, id)["id"], token_id)

    @blueprint.route(f"{one_of_them}/hand-over", methods=["POST"])
    @blueprint.arguments(HandOverSchema)
    @blueprint.response(200, HandedOverSchema)
    def give_away(choice: Json, id: int) -> Json:
        """Move jobs, imports, counters and keys to another owner, all or nothing.

        A member may move them only from themselves to one of their teams.
        """
        with transaction() as tx, tx.transaction():
            giver = kind.get(tx, id)
            taker = resolve_owner(tx, choice["to"], {"owner_id": id}, field="to")
            moved = hand_over.hand_over(tx, giver, taker, choice.get("jobs"))
            trail.record(
                tx, "hand_over", kind.noun, giver, **{key: moved[key] for key in ("to", "items", "lent")}
            )
            if choice["dry_run"]:
                raise Rollback
        return moved | {"dry_run": choice["dry_run"]}


_add_owner_routes(blueprint, Users(), ROLES)
_add_owner_routes(teams_blueprint, Teams(), WRITERS)
