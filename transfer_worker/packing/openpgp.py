"""Encrypts, signs, decrypts and verifies."""

from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO

from shared.crypto.chunks import Chunks
from shared.crypto.gnupg import Home, Outcome, throwaway_home
from shared.crypto.openpgp_keys import Key
from shared.definitions.layers import LayerSpec
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure, FileFailure, printable
from transfer_worker.packing import agreement, framing
from transfer_worker.packing.limits import LARGEST_SIGNATURE, Allowance
from transfer_worker.packing.loaded_keys import LoadedKey, in_words, load_key, recipients_among
from transfer_worker.packing.unsealing import Unsealing


@dataclass(frozen=True)
class _Loaded:
    home: Home
    keys: list[LoadedKey]
    signers: list[LoadedKey]
    is_for_sealing: bool


class Keyring:
    """One layer's keys and no others. They are loaded on first use, so a bad one fails as a file does."""

    def __init__(self, spec: LayerSpec, keys: Sequence[Key], signers: Sequence[Key]) -> None:
        self._spec, self._keys, self._signers = spec, keys, signers
        self._exits = ExitStack()
        self._loaded: _Loaded | None = None

    def close(self) -> None:
        self._exits.close()
        self._loaded = None

    def seal(self, name: str, source: BinaryIO, raise_if_stopped: StopCheck) -> Chunks:
        options = ["--compress-algo", "none", f"--set-filename={printable(name)}"]
        options += ["--encrypt"] * bool(self._keys) + ["--sign"] * bool(self._signers)
        return self._write(name, options, source, raise_if_stopped)

    def sign_detached(self, source: BinaryIO, raise_if_stopped: StopCheck) -> bytes:
        return b"".join(self._write("a signature", ["--detach-sign"], source, raise_if_stopped))

    def unseal(
        self, path: str, source: BinaryIO, allowance: Allowance, raise_if_stopped: StopCheck
    ) -> Chunks:
        loaded = self._load(for_sealing=False)
        message = framing.find_message(path, source, allowance, raise_if_stopped)
        unsealing = Unsealing(path, message, loaded.home, allowance, raise_if_stopped)
        for key in loaded.keys:
            key.require_private("decrypt")
        is_excused = self._spec.allow_no_integrity and unsealing.excuse_missing_integrity()

        def judge(outcome: Outcome) -> None:
            agreement.check_decryption(path, loaded.keys, outcome, needs_integrity=not is_excused)
            if loaded.signers and outcome.all("BADSIG"):
                agreement.check_signature(path, loaded.signers, outcome)
            unsealing.check_intact()
            if loaded.signers:
                agreement.check_signature(path, loaded.signers, outcome)

        yield from unsealing.content(verify=bool(loaded.signers), judge=judge)

    def verify_detached(
        self, path: str, source: BinaryIO, signature: BinaryIO, raise_if_stopped: StopCheck
    ) -> None:
        loaded, outcome = self._load(for_sealing=False), Outcome()
        if len(packets := signature.read(LARGEST_SIGNATURE + 1)) <= LARGEST_SIGNATURE:
            arguments = ["--verify", loaded.home.write("signature", packets), "-"]
            deque(loaded.home.stream(arguments, source, outcome, raise_if_stopped), maxlen=0)
        # A signed message vouches for the content within it, and not for the file beside it.
        if outcome.all("PLAINTEXT") or not outcome.all("NEWSIG"):
            message = f"The signature file of {path} is damaged, or is no detached OpenPGP signature."
            raise FileFailure(Code.BAD_SIGNATURE, message)
        agreement.check_signature(path, loaded.signers, outcome)

    def _write(self, name: str, options: list[str], source: BinaryIO, raise_if_stopped: StopCheck) -> Chunks:
        loaded = self._load(for_sealing=True)
        recipients, signer = recipients_among(loaded.keys), next(iter(loaded.signers), None)
        arguments = [*options, *["--armor"] * self._spec.armor]
        arguments += [f"--recipient={key.facts.fingerprint}" for key in recipients]
        if signer:
            signer.require_private("sign")
            signer.require_fit("sign")
            arguments += ["--local-user", signer.facts.fingerprint]
        outcome, passphrase = Outcome(), signer.key.passphrase if signer else None
        yield from loaded.home.stream(arguments, source, outcome, raise_if_stopped, passphrase=passphrase)
        for refusal in outcome.all("INV_RECP"):
            refused = [key for key in recipients if key.facts.fingerprint in refusal] or recipients
            raise FileFailure(Code.WRONG_KEY, f"GnuPG refuses to encrypt to the key {in_words(refused)}.")
        if signer and not outcome.all("SIG_CREATED"):
            raise FileFailure(Code.WRONG_KEY, f"The key {signer.name} could not sign. Check its passphrase.")
        if not outcome.succeeded:
            raise Failure(Code.INTERNAL, f"gpg could not pack {name}: {outcome.all('ERROR', 'FAILURE')}")

    def _load(self, for_sealing: bool) -> _Loaded:
        if self._loaded and self._loaded.is_for_sealing == for_sealing:
            return self._loaded
        self.close()
        home = self._exits.enter_context(throwaway_home())
        signers = [load_key(home, signer) for signer in self._signers]
        for signer in signers:
            if signer.facts.private and not for_sealing:
                home.run(
                    "--delete-secret-keys", signer.facts.fingerprint
                )  # Or gpg would decrypt with it too.
        keys = [load_key(home, key) for key in self._keys]
        for each in keys:
            if each.key.passphrase and not for_sealing:
                home.unlock(each.facts.keygrips, each.key.passphrase)
        self._loaded = _Loaded(home, keys, signers, for_sealing)
        return self._loaded
