"""Keys that gpg has read, and whether they are fit for a use today."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from shared.crypto.gnupg import Home
from shared.crypto.openpgp_keys import BadKey, Facts, Key, Use, load
from shared.errors import Code, FileFailure


@dataclass(frozen=True)
class LoadedKey:
    key: Key
    facts: Facts

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def holders(self) -> set[str]:
        """The mail address in each user ID, or all of one that has none."""
        return {re.sub(r".*<(.+@.+)>.*", r"\1", user_id).lower() for user_id in self.facts.user_ids}

    def why_unfit(self, use: Use) -> FileFailure | None:
        if use not in self.facts.usable_until:
            return FileFailure(
                Code.WRONG_KEY, f"The key {self.name} is revoked, or has no part that can {use}."
            )
        if (end := self.facts.usable_until[use]) <= datetime.now(UTC):
            return FileFailure(
                Code.KEY_EXPIRED, f"The key {self.name} expired on {end:%Y-%m-%d at %H:%M} UTC."
            )
        return None

    def require_fit(self, use: Use) -> None:
        if failure := self.why_unfit(use):
            raise failure

    def require_private(self, action: str) -> None:
        if not self.facts.private:
            raise FileFailure(Code.WRONG_KEY, f"The key {self.name} is a public key, which can't {action}.")


def load_key(home: Home, key: Key) -> LoadedKey:
    try:
        return LoadedKey(key, load(home, key))
    except BadKey as error:
        raise FileFailure(Code.WRONG_KEY, f"The key {key.name} can't be used. {error}") from None


def recipients_among(keys: Sequence[LoadedKey]) -> list[LoadedKey]:
    """An expired key is left out only if its holder has another here. Else they could not read the file."""
    fit = [key for key in keys if not key.why_unfit("encrypt")]
    for key in keys:
        if key.facts.revoked or not any(key.holders & other.holders for other in fit):
            key.require_fit("encrypt")
    return fit


def in_words(keys: Sequence[LoadedKey]) -> str:
    return " or ".join(key.name for key in keys)
