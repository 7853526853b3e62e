"""What can go wrong in a run, classed by what to do about it."""

import re
from collections.abc import Collection
from enum import StrEnum
from itertools import islice
from typing import Any, Self

# The most files that a run's result or a notice names.
MOST_LISTED = 100


class Code(StrEnum):
    """The stable `code` of an error, whether trying again can help, and what a person should do.

    The API, the mails and the command line show the advice, and a test holds docs/troubleshooting.md to it.
    """

    retry: bool
    advice: str

    def __new__(cls, value: str, retry: bool = True, advice: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.retry, member.advice = value, retry, advice
        return member

    UNREACHABLE = (
        "unreachable",
        True,
        "Unless the message says what to do, check the connection's host and port, and ask the partner "
        "whether the server is up and its firewall admits Packhorse.",
    )
    TIMEOUT = (
        "timeout",
        True,
        "Unless the message says what to do, ask whether the server is well. If it is just slow, raise the "
        "connection's timeout.",
    )
    CONNECTION_LOST = (
        "connection_lost",
        True,
        "If this keeps happening, check the network, or lower the connection's limit on logins at once.",
    )
    PROTOCOL_ERROR = "protocol_error", True, "Check that the connection's type and port fit the server."
    NO_COMMON_ALGORITHM = (
        "no_common_algorithm",
        False,
        "Send the partner the list in the message, and ask them to enable current algorithms.",
    )
    HOST_KEY_MISMATCH = (
        "host_key_mismatch",
        False,
        "Confirm the fingerprint with the partner by another channel. An admin can then test the connection"
        " and trust the key.",
    )
    CERTIFICATE_REFUSED = (
        "certificate_refused",
        False,
        "Confirm the certificate with the partner by another channel. An admin can then test the connection"
        " and trust it.",
    )
    LOGIN_REFUSED = (
        "login_refused",
        False,
        "Unless the message says what to do, have an admin correct the connection's user name, password or "
        "key, or ask the partner whether the account is locked.",
    )

    NOT_FOUND = "not_found", True, "Check the path, and that the folder exists."
    PERMISSION_DENIED = (
        "permission_denied",
        True,
        "Ask the partner to give this login the right that it lacks.",
    )
    NAME_TAKEN = (
        "name_taken",
        True,
        "Have the file that is there removed, skip yours, or set the target to overwrite or rename.",
    )
    DISK_FULL = "disk_full", True, "Have space freed at the destination."
    UNSUPPORTED = "unsupported", True, "The server can't do this. Use the setting that the message names."
    REFUSED = "refused", True, "Ask the partner why the server said no. A full quota often looks like this."
    RENAME_REFUSED = (
        "rename_refused",
        True,
        "Ask the partner for the right to rename. Failing that, turn off the connection's temporary names.",
    )
    SIZE_MISMATCH = (
        "size_mismatch",
        True,
        "Ask the partner whether the disk or the quota is full, and whether the server converts line ends.",
    )
    BAD_PATH = (
        "bad_path",
        False,
        "Unless the message says what to do, correct the path, which must stay inside the connection's root "
        "folder, or skip the file.",
    )

    LISTING_CUT_OFF = (
        "listing_cut_off",
        True,
        "Have the folder emptied, or ask the partner to raise the server's limit on listings.",
    )
    NO_FILES = (
        "no_files",
        True,
        "Ask the partner for the file. If it need not always be there, set the source not to fail when no "
        "file matches.",
    )
    FILE_UNSETTLED = (
        "file_unsettled",
        True,
        "Exclude the file, or have its writer leave a ready marker when it has finished.",
    )
    FILE_VANISHED = "file_vanished", False, "Ask the partner to send the file again."
    CLEANUP_FAILED = (
        "cleanup_failed",
        True,
        "Ask the partner for the right to delete or move files, or set the source to keep them.",
    )

    BAD_ARCHIVE = (
        "bad_archive",
        False,
        "Ask the partner for a sound file, or correct how the source unpacks it and unpack it again.",
    )
    BAD_SIGNATURE = "bad_signature", False, "Confirm the partner's signing key, then unpack the file again."
    SIGNATURE_MISSING = (
        "signature_missing",
        True,
        "A file and its detached signature go on only together. Ask the partner for the one that is missing, "
        "or skip the other.",
    )
    BAD_TEXT = (
        "bad_text",
        False,
        "Correct the text layer's encodings, then unpack or send the file again; or skip it, and ask for a "
        "corrected one.",
    )
    WRONG_KEY = "wrong_key", False, "Store the right key or password, then unpack or send the file again."
    KEY_EXPIRED = "key_expired", False, "Store the renewed key, then unpack or send the file again."

    CHECK_FAILED = (
        "check_failed",
        True,
        "A check could not tell, so the file waits. Mend the program or the service that the message names, "
        "or skip the file.",
    )

    BAD_DATA = "bad_data", False, "Correct the import and reimport the file, or ask for a corrected file."
    CONTROL_TOTAL_MISMATCH = (
        "control_total_mismatch",
        False,
        "Ask for the whole file again, or correct the import's trailer and reimport the file.",
    )
    DATABASE_ERROR = (
        "database_error",
        True,
        "Show the message to whoever looks after the database: it has the database's own words.",
    )
    BAD_QUERY = "bad_query", False, "Correct the job's SQL. It must be one query that only reads."
    NOT_A_NUMBER = (
        "not_a_number",
        False,
        "Have the query give a number in its first column, or set the source to count rows.",
    )
    QUERY_TIMEOUT = (
        "query_timeout",
        True,
        "Make the query quicker, look for locks, or raise the source's timeout.",
    )
    DOES_NOT_FIT = (
        "does_not_fit",
        False,
        "Correct the value, the query or the setting that the message names. Then run the job again.",
    )
    NO_ROWS = (
        "no_rows",
        False,
        "Find out why the query gives no rows, and run the job again; or set the export not to fail when it"
        " is empty.",
    )
    TRANSACTION_OPEN = (
        "transaction_open",
        True,
        "Have the database session in the message end its transaction, or give the source a lag.",
    )
    NOTICE_REFUSED = "notice_refused", False, "Correct the mail address, or the webhook's."

    NOT_ALLOWED = "not_allowed", False, "Ask an admin to lend the connection to the job's owner."
    OWN_DATABASE = "own_database", False, "Point the connection at another database than Packhorse's own."
    SECRET_UNREADABLE = (
        "secret_unreadable",
        False,
        "Have an admin give every service the same PACKHORSE_SECRET_KEY, or enter the secrets again.",
    )
    STORE_FAILED = (
        "store_failed",
        True,
        "Have an admin check that every service can reach Packhorse's file store, and write to it.",
    )
    STORE_FULL = (
        "store_full",
        True,
        "Have an admin give the file store more space, or shorten PACKHORSE_RETENTION.",
    )
    OWN_DATABASE_ERROR = (
        "own_database_error",
        True,
        "Have an admin look in the log of Packhorse's own Postgres.",
    )
    WORKER_LOST = (
        "worker_lost",
        True,
        "If this keeps happening, have an admin look in the worker's log for why it died or froze.",
    )
    INTERRUPTED = (
        "interrupted",
        True,
        "There is nothing to do. The run goes on by itself, and this used up no attempt.",
    )
    CANCELLED = "cancelled", False, "Run the job again when you want it to go on."
    INTERNAL = (
        "internal",
        True,
        "This is a bug in Packhorse. Report it, with the traceback from the worker's or the scheduler's log.",
    )


_ADVICE = {code.value: code.advice for code in Code}


def advice_for(code: str) -> str | None:
    """None for a stored code that this version does not know."""
    return _ADVICE.get(code)


class Failure(Exception):
    """Ends the attempt."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(printable(message))
        self.code = code

    @property
    def message(self) -> str:
        return str(self)

    def as_json(self) -> dict[str, str]:
        return {"code": self.code.value, "message": self.message}


class FileFailure(Failure):
    """Fails one file; the others go on."""


class JumpHostFailure(Failure):
    """Ends the attempt at a jump host, which is the connection `connection_id`."""

    def __init__(self, connection_id: int, name: str, cause: Failure) -> None:
        super().__init__(cause.code, f"At the jump host {name}: {cause}")
        self.connection_id, self.cause = connection_id, cause


def report_failures(failures: Collection[tuple[str, Failure]], result: dict[str, Any]) -> None:
    """If any files failed, list them in the result and fail the attempt: for good only if they all did."""
    if not failures:
        return
    listed = islice(failures, MOST_LISTED)
    result["failed"] = [{"file": printable(path), **failure.as_json()} for path, failure in listed]
    first = max((failure for _, failure in failures), key=lambda failure: failure.code.retry)
    more = f" ({len(failures) - 1} more failed too.)" if len(failures) > 1 else ""
    raise Failure(first.code, first.message + more)


def printable(text: str) -> str:
    """Spell out what Postgres and JSON can't hold: NUL, and the raw bytes of a name that isn't UTF-8."""
    raw = re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", text).encode(errors="surrogateescape")
    return raw.decode(errors="backslashreplace").replace("\0", "\\x00")
