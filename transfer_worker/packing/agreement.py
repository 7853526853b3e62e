"""Judges by gpg's status lines whether a file was encrypted and signed as its layer says."""

from collections.abc import Sequence

from shared.crypto.gnupg import Outcome
from shared.errors import Code, FileFailure
from transfer_worker.packing import framing
from transfer_worker.packing.loaded_keys import LoadedKey, in_words
from transfer_worker.packing.unsealing import damaged

_GOOD, _BAD, _KEY_EXPIRED = "GOODSIG", "BADSIG", "EXPKEYSIG"
_FAULTS = {
    "REVKEYSIG": "is signed by a revoked part of the key {}",
    "EXPSIG": "has a signature by the key {} that has expired",
}
_HASHES = {"1": "MD5", "2": "SHA-1", "3": "RIPEMD-160"}
_HASH_REFUSED = "5"  # The reason in an ERRSIG line.
_DECRYPTION = ["BEGIN_DECRYPTION", "PLAINTEXT", "DECRYPTION_OKAY"]


def check_decryption(path: str, keys: Sequence[LoadedKey], outcome: Outcome, needs_integrity: bool) -> None:
    names, recipients = in_words(keys), [line[0] for line in outcome.all("ENC_TO")]
    if not outcome.all("BEGIN_DECRYPTION") and not recipients:
        if keys and outcome.all("PLAINTEXT"):
            raise FileFailure(Code.BAD_ARCHIVE, f"{path} is not encrypted, as to the key {names} it must be.")
        return
    if not keys:
        raise FileFailure(Code.WRONG_KEY, f"{path} is encrypted, and unpack names no key to decrypt it.")
    if not outcome.all("DECRYPTION_KEY") or not outcome.all("DECRYPTION_INFO"):
        whom = f"key ID {', '.join(recipients[:5])}" if recipients else "a password"
        raise FileFailure(Code.WRONG_KEY, f"The key {names} does not open {path}, which is for {whom}.")
    mdc, _, *aead = outcome.all("DECRYPTION_INFO")[0]
    # gpg 2.2 names no method for OCB mode either, but ends that with GOODMDC.
    names_no_method = mdc == "0" and aead[:1] in ([], ["0"])
    has_ended = outcome.all("DECRYPTION_OKAY", "DECRYPTION_FAILED")
    if needs_integrity and names_no_method and has_ended and not outcome.all("GOODMDC"):
        raise framing.unprotected(path)
    # Content outside the encrypted part could have been put there by anyone.
    order = [line[0] for line in outcome.lines if line[0] in _DECRYPTION]
    if order != _DECRYPTION and not outcome.all(_BAD):
        raise damaged(path)


def check_signature(path: str, signers: Sequence[LoadedKey], outcome: Outcome) -> None:
    """One good signature by any of the signers is enough, unless another shows that the file was changed."""
    for key_id, *_ in outcome.all(_BAD):
        named = [signer for signer in signers if key_id[-16:] in signer.facts.key_ids] or signers
        raise _refused(path, f"does not match its signature by the key {in_words(named)}")
    if any(_GOOD in _verdicts(signer, outcome) for signer in signers):
        return
    for signer in signers:
        _refuse_faulty_signature(path, signer, outcome)
    others = ", ".join(line[0] for line in outcome.all("ERRSIG", _GOOD, _KEY_EXPIRED)[:5])
    found = f"It is signed by key ID {others}" if others else "It is not signed at all"
    raise _refused(path, f"has no good signature by the key {in_words(signers)}. {found}")


def _verdicts(signer: LoadedKey, outcome: Outcome) -> set[str]:
    # VALIDSIG names the signer, but only the line before it tells whether the key is still good.
    verdict, verdicts = "", set()
    for keyword, *arguments in outcome.lines:
        if keyword in (_GOOD, _KEY_EXPIRED, *_FAULTS):
            verdict = keyword
        if keyword == "VALIDSIG" and signer.facts.fingerprint in arguments:
            verdicts.add(verdict)
    return verdicts


def _refuse_faulty_signature(path: str, signer: LoadedKey, outcome: Outcome) -> None:
    verdicts = _verdicts(signer, outcome)
    for keyword, fault in _FAULTS.items():
        if keyword in verdicts:
            raise _refused(path, fault.format(signer.name))
    if _KEY_EXPIRED in verdicts:
        signer.require_fit("sign")
        raise FileFailure(Code.KEY_EXPIRED, f"{path} is signed by an expired part of the key {signer.name}.")
    for key_id, _, hash_id, _, _, reason, *_ in outcome.all("ERRSIG"):
        if key_id in signer.facts.key_ids:
            raise _refused(path, f"is signed by the key {signer.name}, but {_why_unchecked(reason, hash_id)}")


def _why_unchecked(reason: str, hash_id: str) -> str:
    if reason != _HASH_REFUSED:
        return f"GnuPG can't check the signature (its error {reason})"
    name = _HASHES.get(hash_id, f"number {hash_id}")
    return f"with the hash {name}, which GnuPG refuses. Ask the partner to sign with SHA-256"


def _refused(path: str, fault: str) -> FileFailure:
    return FileFailure(Code.BAD_SIGNATURE, f"{path} {fault}.")
