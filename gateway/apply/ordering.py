"""The order in which to save items, so that each finds what it refers to."""

import copy
from graphlib import CycleError
from itertools import groupby

from gateway.api.access import ROLES, WRITERS
from gateway.apply.items import Item
from gateway.apply.references import in_order, values_at
from shared.definitions.parsing import Json

Save = tuple[Item, Json]


def saves(items: list[Item]) -> list[Save]:
    """A new item that can't be made in one go is saved first as a draft, and in full after all others."""
    owners = {item.owner for item in items}
    first: list[Save] = []
    for _, same_kind in groupby(items, lambda item: item.kind):
        drafts = [(item, _able_to_own(item) if item.name in owners else item.document) for item in same_kind]
        try:
            first += _sorted(drafts)
        except CycleError:
            first += _around_cycle(drafts)
    return first + [(item, item.document) for item, draft in first if draft != item.document]


def _sorted(drafts: list[Save]) -> list[Save]:
    by_identity = {item.identity: (item, draft) for item, draft in drafts}
    return [by_identity[each] for each in in_order({item.identity: draft for item, draft in drafts})]


def _around_cycle(drafts: list[Save]) -> list[Save]:
    """Two jobs may bring each other's answers. Saving refuses any other cycle, and names the field."""
    drafts = [(item, draft if item.current else _without_answers(draft)) for item, draft in drafts]
    try:
        return _sorted(drafts)
    except CycleError:
        return drafts


def _without_answers(job: Json) -> Json:
    draft = copy.deepcopy(job)
    for target in values_at(draft, "targets"):
        if isinstance(target, dict):
            target.pop("acknowledgement", None)
    return draft


def _able_to_own(item: Item) -> Json:
    """A user who is disabled, or has become an auditor, keeps their jobs but can't be given any."""
    if item.kind.noun != "user" or item.current:
        return item.document
    role = item.document.get("role")
    return (
        item.document
        | {"active": True}
        | ({"role": "member"} if role in ROLES and role not in WRITERS else {})
    )
