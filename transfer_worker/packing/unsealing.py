"""Takes the content out of one OpenPGP message, byte for byte as it was sent."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from shared.crypto.chunks import Chunks
from shared.crypto.gnupg import Home, Outcome
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, FileFailure
from transfer_worker.packing import exact_text, packets
from transfer_worker.packing.framing import Message
from transfer_worker.packing.limits import Allowance
from transfer_worker.packing.streams import DamagedData, as_file

_TEXT_MODES = (b"t".hex(), b"u".hex())
_DAMAGE = ("NODATA", "UNEXPECTED", "BADARMOR", "BADMDC", "DECRYPTION_FAILED", "ERROR")


class Unsealing:
    def __init__(
        self, path: str, message: Message, home: Home, allowance: Allowance, raise_if_stopped: StopCheck
    ) -> None:
        self._path, self._message, self._home = path, message, home
        self._allowance, self._raise_if_stopped = allowance, raise_if_stopped
        self._outcome = Outcome()
        self._options: list[str] = []
        self._dropped_by_gpg = b" \t\r" if message.form == "clear-signed" else b"\r"

    def excuse_missing_integrity(self) -> bool:
        """If the message has no integrity check, have gpg read it all the same, and return True.

        Only then, because the same option makes gpg overlook a check that fails.
        """
        with ExitStack() as stack:
            message = self._message.open()
            if self._message.form == "armored":
                message = as_file(stack.enter_context(closing(self._gpg(["--dearmor"], Outcome()))))
            if packets.is_unprotected(message):
                self._options = ["--ignore-mdc-error"]
        return bool(self._options)

    def content(self, verify: bool, judge: Callable[[Outcome], None]) -> Chunks:
        """`judge` raises if gpg's account of the keys and signatures is not what was agreed."""
        arguments = ["--show-session-key", *([] if verify else ["--skip-verify"]), "--decrypt"]
        withheld, size, is_text = hashlib.sha256(), 0, None
        with closing(self._gpg(arguments, self._outcome)) as output:
            for chunk in output:
                is_text = self._is_text() if is_text is None else is_text
                if is_text:
                    self._allowance.expect(size := size + len(chunk))
                    withheld.update(chunk.translate(None, self._dropped_by_gpg))
                else:
                    yield chunk
        judge(self._outcome)
        if self._is_text():
            yield from self._exact_text(withheld.digest())

    def check_intact(self) -> None:
        """gpg also fails over what does no harm, such as another recipient's key or a second signature.

        Its status lines can't settle that, since 2.2 reports success for a changed message in OCB mode.
        So it reads the message again with nothing else to fail over.
        """
        outcome = self._outcome
        if not outcome.succeeded and len(outcome.all("PLAINTEXT")) == 1:
            size, outcome = 0, Outcome()
            with closing(self._gpg(["--skip-verify", "--decrypt"], outcome)) as output:
                for chunk in output:
                    self._allowance.expect(size := size + len(chunk))
        if not outcome.succeeded or outcome.all(*_DAMAGE) or len(outcome.all("PLAINTEXT")) != 1:
            raise damaged(self._path)

    def _is_text(self) -> bool:
        return any(mode.lower() in _TEXT_MODES for mode, *_ in self._outcome.all("PLAINTEXT"))

    def _exact_text(self, verified_digest: bytes) -> Chunks:
        """It must be the text that gpg has checked, but for what gpg drops."""
        digest = hashlib.sha256()
        with ExitStack() as stack:
            if self._message.form == "clear-signed":
                text = exact_text.of_clear_signed(self._message.open())
            elif self._session_key or self._message.form == "armored":
                arguments = ["--unwrap", "--decrypt"] if self._session_key else ["--dearmor"]
                inner = stack.enter_context(closing(self._gpg(arguments, Outcome())))
                text = exact_text.of_packets(as_file(inner))
            else:
                text = exact_text.of_packets(self._message.open())
            try:
                for chunk in text:
                    digest.update(chunk.translate(None, self._dropped_by_gpg))
                    yield chunk
            except DamagedData:
                raise damaged(self._path) from None
        if digest.digest() != verified_digest:
            raise damaged(self._path)

    @property
    def _session_key(self) -> str | None:
        """Known once gpg has decrypted the message."""
        return next((line[0] for line in self._outcome.all("SESSION_KEY")), None)

    def _gpg(self, arguments: Sequence[str], outcome: Outcome) -> Chunks:
        source = self._message.open()
        return self._home.stream(
            [*self._options, *arguments],
            source,
            outcome,
            self._raise_if_stopped,
            session_key=self._session_key,
        )


def damaged(path: str) -> FileFailure:
    return FileFailure(
        Code.BAD_ARCHIVE, f"{path} is damaged or cut off, or is more than one OpenPGP message."
    )
