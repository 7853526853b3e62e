"""Pairs each file with its detached signature. Both wait at the unpacking, and either may come first.

A name may return every day, so among the signatures of that name a file's own is the one that verifies it.
"""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from shared.db.pool import Tx
from shared.definitions import layer_names
from shared.endpoints.paths import from_bytes, to_bytes
from shared.errors import Code, Failure, FileFailure, printable
from shared.runs.attempt import Attempt
from shared.runs.ledger import FileStatus, WaitingFile
from shared.store import Store
from transfer_worker import packing

_AT_PATHS = """
    SELECT f.id, f.path, f.store_key, w.status, {columns}
    FROM unnest(%(names)s::text[]) wanted (name)
         JOIN files f ON hashtextextended(f.name, 0) = hashtextextended(wanted.name, 0) AND f.job_id = %(job)s
         JOIN file_steps w ON w.file_id = f.id AND w.step_id = %(step)s
         LEFT JOIN signatures s ON s.signature_id = f.id
    WHERE f.path = ANY(%(paths)s) AND f.expired_at IS NULL AND {condition} ORDER BY f.id"""
_SIGNATURES = _AT_PATHS.format(
    columns="s.file_id AS judged_id",
    condition="w.status <> 'skipped' AND (s.is_good IS NOT TRUE OR s.file_id = %(file)s)",
)
_UNSIGNED_FILES = _AT_PATHS.format(
    columns="NULL AS judged_id",
    condition="""w.status IN ('waiting', 'failed')
                 AND NOT EXISTS (SELECT FROM signatures WHERE file_id = f.id AND is_good)""",
)
_HAS_JUDGED = "SELECT FROM signatures WHERE signature_id = %s"
_RECORD = """INSERT INTO signatures VALUES (%s, %s, %s)
             ON CONFLICT (signature_id)
             DO UPDATE SET file_id = excluded.file_id, is_good = excluded.is_good"""
_TRY_AGAIN = """UPDATE file_steps SET status = 'waiting', queued_at = now(), error = NULL, finished_at = NULL
                WHERE file_id = %s AND step_id = %s AND status = 'failed'"""


@dataclass(frozen=True)
class _Neighbour:
    id: int
    path: str
    store_key: str
    status: str
    judged_id: int | None
    """Of a signature: the file that it has vouched for, or failed."""


class Pairing:
    def __init__(self, attempt: Attempt, store: Store, layers: Sequence[packing.Layer]) -> None:
        self._attempt, self._store, self._layers = attempt, store, layers
        self._specs = [layer.spec for layer in layers]

    def is_signature(self, file: WaitingFile) -> bool:
        return layer_names.signed_path(self._specs, file.path) is not None

    def require_signature(self, file: WaitingFile) -> None:
        """Return only if a signature vouches for the file."""
        paths = layer_names.signature_paths(self._specs, file.path)
        signatures, refusals = self._find(_SIGNATURES, paths, file.id), {}
        for signature in sorted(signatures, key=lambda each: each.judged_id != file.id):
            if (refusal := self._refusal(file, signature)) is None:
                with self._attempt.transaction() as tx:
                    tx.execute(_RECORD, [signature.id, file.id, True])
                return
            refusals[signature] = refusal
        if culprit := self._culprit(file, signatures):
            if culprit.judged_id is None:
                with self._attempt.transaction() as tx:
                    tx.execute(_RECORD, [culprit.id, file.id, False])
            raise refusals[culprit]
        raise FileFailure(Code.SIGNATURE_MISSING, f"{file.path} waits for its signature, {paths[0]}.")

    def require_file(self, signature: WaitingFile) -> None:
        """Return only if the signature has met a file, or one waits that will look at it."""
        path = layer_names.signed_path(self._specs, signature.path)
        assert path
        with self._attempt.unfenced_transaction() as tx:
            if tx.execute(_HAS_JUDGED, [signature.id]).rowcount:
                return
        files = self._find(_UNSIGNED_FILES, [path])
        for file in files:
            if file.status == FileStatus.FAILED and self._refusal(file, signature) is None:
                with self._attempt.transaction() as tx:
                    self._revive(tx, file, signature)
                raise Failure(Code.INTERRUPTED, f"The right signature of {path} has come, so it goes on.")
        if not any(file.status == FileStatus.WAITING for file in files):
            message = f"The signature {signature.path} waits for the file that it signs, {path}."
            raise FileFailure(Code.SIGNATURE_MISSING, message)

    def _culprit(self, file: WaitingFile, refused: list[_Neighbour]) -> _Neighbour | None:
        """The signature that must count as this file's, though it does not verify it."""
        if own := next((each for each in refused if each.judged_id == file.id), None):
            return own
        unclaimed = [each for each in refused if each.judged_id is None]
        if not unclaimed:
            return None
        namesakes = self._find(_UNSIGNED_FILES, [file.path])
        may_be_a_later_ones = any(
            each.id > file.id and each.status == FileStatus.WAITING for each in namesakes
        )
        return None if may_be_a_later_ones else unclaimed[-1]

    def _refusal(
        self, file: WaitingFile | _Neighbour, signature: WaitingFile | _Neighbour
    ) -> FileFailure | None:
        with self._store.open(file.store_key) as content, self._store.open(signature.store_key) as packets:
            try:
                packing.verify_detached(
                    self._layers, file.path, content, packets, self._attempt.raise_if_stopped
                )
            except FileFailure as failure:
                if failure.code.retry:  # Such as a full disk, which says nothing of the signature.
                    raise
                return failure
        return None

    def _revive(self, tx: Tx, file: _Neighbour, signature: WaitingFile) -> None:
        tx.execute(_RECORD, [signature.id, file.id, True])
        tx.execute(_TRY_AGAIN, [file.id, self._attempt.step.id])

    def _find(self, select: str, paths: Sequence[str], file_id: int | None = None) -> list[_Neighbour]:
        values = {
            "job": self._attempt.job.id,
            "step": self._attempt.step.id,
            "file": file_id,
            "names": [printable(posixpath.basename(path)) for path in paths],
            "paths": list(map(to_bytes, paths)),
        }
        with self._attempt.unfenced_transaction() as tx:
            rows = tx.execute(select, values).fetchall()
        return [_Neighbour(path=from_bytes(row.pop("path")), **row) for row in rows]
