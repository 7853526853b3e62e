"""Encryption of secrets at rest."""

import base64
import json

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from shared.errors import Code, Failure


class Vault:
    """Commas part the keys. The first one seals, and any of them opens."""

    def __init__(self, secret_keys: str) -> None:
        self._fernet = MultiFernet([_fernet(key.strip()) for key in secret_keys.split(",")])

    def seal(self, secrets: dict[str, str]) -> bytes:
        return self._fernet.encrypt(json.dumps(secrets).encode())

    def open(self, sealed: bytes) -> dict[str, str]:
        try:
            secrets: dict[str, str] = json.loads(self._fernet.decrypt(sealed))
        except InvalidToken:
            message = "The stored secrets were encrypted with another PACKHORSE_SECRET_KEY."
            raise Failure(Code.SECRET_UNREADABLE, message) from None
        return secrets

    def try_open(self, sealed: bytes) -> dict[str, str] | None:
        """None if they were sealed with another key."""
        try:
            return self.open(sealed)
        except Failure:
            return None

    def reseal(self, sealed: bytes) -> bytes:
        return self.seal(self.open(sealed))


def _fernet(secret_key: str) -> Fernet:
    key = HKDF(SHA256(), length=32, salt=None, info=b"packhorse secrets").derive(secret_key.encode())
    return Fernet(base64.urlsafe_b64encode(key))
