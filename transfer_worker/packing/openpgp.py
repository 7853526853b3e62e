"""Encrypts, signs, decrypts and verifies."""

from contextlib import ExitStack
from datetime import UTC, datetime
from typing import BinaryIO

from shared.crypto.chunks import Chunks
from shared.crypto.gnupg import Home, Outcome, throwaway_home
from shared.crypto.openpgp_keys import BadKey, Facts, Key, Use, load
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure, FileFailure, printable
from transfer_worker.packing import framing
from transfer_worker.packing.limits import Allowance
from transfer_worker.packing.unsealing import Unsealing, damaged

_GOOD = "GOODSIG"
_FAULTS = {
    "BADSIG": "does not match its signature by the key {}",
    "REVKEYSIG": "is signed by a revoked part of the key {}",
    "EXPSIG": "has a signature by the key {} that has expired",
}
_HASHES = {"1": "MD5", "2": "SHA-1", "3": "RIPEMD-160"}
_HASH_REFUSED = "5"  # The reason in an ERRSIG line.


class Keyring:
    """One layer's keys and no others. They are loaded on first use, so a bad one fails as a file does."""

    def __init__(self, key: Key | None, signer: Key | None) -> None:
        self._key, self._signer = key, signer
        self._exits = ExitStack()
        self._home: Home | None = None
        self._sealing = False
        self._facts: dict[Key, Facts] = {}

    def close(self) -> None:
        self._exits.close()
        self._home = None
        self._facts.clear()

    def seal(self, name: str, source: BinaryIO, armor: bool, raise_if_stopped: StopCheck) -> Chunks:
        options = ["--compress-algo", "none", f"--set-filename={printable(name)}"]
        return self._write(name, options, "--sign", source, armor, raise_if_stopped)

    def sign_detached(self, source: BinaryIO, armor: bool, raise_if_stopped: StopCheck) -> bytes:
        return b"".join(self._write("a signature", [], "--detach-sign", source, armor, raise_if_stopped))

    def _write(
        self,
        name: str,
        options: list[str],
        signing: str,
        source: BinaryIO,
        armor: bool,
        raise_if_stopped: StopCheck,
    ) -> Chunks:
        home, key, signer = self._open(sealing=True), self._key, self._signer
        arguments = [*options, *["--armor"] * armor]
        if key:
            arguments += ["--encrypt", "--recipient", self._fit_to("encrypt", key).fingerprint]
        if signer:
            self._need_private(signer, "sign")
            arguments += [signing, "--local-user", self._fit_to("sign", signer).fingerprint]
        outcome, passphrase = Outcome(), signer.passphrase if signer else None
        yield from home.stream(arguments, source, outcome, raise_if_stopped, passphrase=passphrase)
        if key and outcome.all("INV_RECP"):
            raise FileFailure(Code.WRONG_KEY, f"GnuPG refuses to encrypt to the key {key.name}.")
        if signer and not outcome.all("SIG_CREATED"):
            raise FileFailure(Code.WRONG_KEY, f"The key {signer.name} could not sign. Check its passphrase.")
        if not outcome.succeeded:
            raise Failure(Code.INTERNAL, f"gpg could not pack {name}: {outcome.all('ERROR', 'FAILURE')}")

    def unseal(
        self, path: str, source: BinaryIO, allowance: Allowance, raise_if_stopped: StopCheck
    ) -> Chunks:
        home, key, signer = self._open(sealing=False), self._key, self._signer
        message = framing.find_message(path, source, allowance, raise_if_stopped)
        unsealing = Unsealing(path, message, home, allowance, raise_if_stopped)
        if key:
            self._need_private(key, "decrypt")

        def judge(outcome: Outcome) -> None:
            self._check_decryption(path, outcome)
            if signer and outcome.all("BADSIG"):
                self._check_signature(path, signer, outcome)
            unsealing.check_intact()
            if signer:
                self._check_signature(path, signer, outcome)

        yield from unsealing.content(verify=bool(signer), judge=judge)

    def _check_decryption(self, path: str, outcome: Outcome) -> None:
        key, recipients = self._key, [line[0] for line in outcome.all("ENC_TO")]
        if not outcome.all("BEGIN_DECRYPTION") and not recipients:
            if key and outcome.all("PLAINTEXT"):
                raise FileFailure(
                    Code.BAD_ARCHIVE, f"{path} is not encrypted, as to the key {key.name} it must be."
                )
            return
        if not key:
            raise FileFailure(Code.WRONG_KEY, f"{path} is encrypted, and unpack names no key to decrypt it.")
        if not outcome.all("DECRYPTION_KEY") or not outcome.all("DECRYPTION_INFO"):
            whom = f"key ID {', '.join(recipients[:5])}" if recipients else "a password"
            raise FileFailure(
                Code.WRONG_KEY, f"The key {key.name} does not open {path}, which is for {whom}."
            )
        mdc, _, *aead = outcome.all("DECRYPTION_INFO")[0]
        # gpg 2.2 names no method for OCB mode either, but ends that with GOODMDC.
        has_ended = outcome.all("DECRYPTION_OKAY", "DECRYPTION_FAILED")
        if mdc == "0" and aead[:1] in ([], ["0"]) and has_ended and not outcome.all("GOODMDC"):
            raise framing.unprotected(path)
        # Content outside the encrypted part could have been put there by anyone.
        order = [
            line[0]
            for line in outcome.lines
            if line[0] in ("BEGIN_DECRYPTION", "PLAINTEXT", "DECRYPTION_OKAY")
        ]
        if order != ["BEGIN_DECRYPTION", "PLAINTEXT", "DECRYPTION_OKAY"] and not outcome.all("BADSIG"):
            raise damaged(path)

    def _check_signature(self, path: str, signer: Key, outcome: Outcome) -> None:
        # VALIDSIG names the signer, but only the line before it tells whether the key is still good.
        verdict, verdicts = "", set()
        for keyword, *arguments in outcome.lines:
            if keyword in (_GOOD, "EXPKEYSIG", *_FAULTS):
                verdict = keyword
            if keyword == "BADSIG" or (
                keyword == "VALIDSIG" and self._facts[signer].fingerprint in arguments
            ):
                verdicts.add(verdict)
        if _GOOD in verdicts and "BADSIG" not in verdicts:
            return
        for keyword, fault in _FAULTS.items():
            if keyword in verdicts:
                raise FileFailure(Code.BAD_SIGNATURE, f"{path} {fault.format(signer.name)}.")
        if "EXPKEYSIG" in verdicts:
            self._fit_to("sign", signer)
            raise FileFailure(
                Code.KEY_EXPIRED, f"{path} is signed by an expired part of the key {signer.name}."
            )
        for key_id, _, hash_id, _, _, reason, *_ in outcome.all("ERRSIG"):
            if key_id in self._facts[signer].key_ids:
                fault = _why_unchecked(reason, hash_id)
                raise FileFailure(
                    Code.BAD_SIGNATURE, f"{path} is signed by the key {signer.name}, but {fault}."
                )
        others = ", ".join(line[0] for line in outcome.all("ERRSIG", _GOOD, "EXPKEYSIG")[:5])
        found = f"It is signed by key ID {others}." if others else "It is not signed at all."
        raise FileFailure(
            Code.BAD_SIGNATURE, f"{path} has no good signature by the key {signer.name}. {found}"
        )

    def _open(self, sealing: bool) -> Home:
        if self._home and self._sealing == sealing:
            return self._home
        self.close()
        home = self._exits.enter_context(throwaway_home())
        if signer := self._signer:
            self._load(home, signer)
            if self._facts[signer].private and not sealing:
                # Or gpg would decrypt with it too.
                home.run("--delete-secret-keys", self._facts[signer].fingerprint)
        if key := self._key:
            self._load(home, key)
            if key.passphrase and not sealing:
                home.unlock(self._facts[key].keygrips, key.passphrase)
        self._home, self._sealing = home, sealing
        return home

    def _load(self, home: Home, key: Key) -> None:
        try:
            self._facts[key] = load(home, key)
        except BadKey as error:
            raise FileFailure(Code.WRONG_KEY, f"The key {key.name} can't be used. {error}") from None

    def _fit_to(self, use: Use, key: Key) -> Facts:
        facts = self._facts[key]
        if use not in facts.usable_until:
            raise FileFailure(
                Code.WRONG_KEY, f"The key {key.name} is revoked, or has no part that can {use}."
            )
        if (end := facts.usable_until[use]) <= datetime.now(UTC):
            raise FileFailure(Code.KEY_EXPIRED, f"The key {key.name} expired on {end:%Y-%m-%d at %H:%M} UTC.")
        return facts

    def _need_private(self, key: Key, action: str) -> None:
        if not self._facts[key].private:
            raise FileFailure(Code.WRONG_KEY, f"The key {key.name} is a public key, which can't {action}.")


def _why_unchecked(reason: str, hash_id: str) -> str:
    if reason != _HASH_REFUSED:
        return f"GnuPG can't check the signature (its error {reason})"
    name = _HASHES.get(hash_id, f"number {hash_id}")
    return f"with the hash {name}, which GnuPG refuses. Ask the partner to sign with SHA-256"
