"""Matches partners' answers with deliveries, and tells owners of them and of those that are overdue."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from scheduler.isolation import together_or_singly
from shared.db.pool import Database, Row, Tx
from shared.definitions.matching import like_pattern
from shared.endpoints.paths import from_bytes
from shared.errors import MOST_LISTED, printable
from shared.runs import holds, locks, notices, queueing, routing, skipping, successes
from shared.runs.notice_types import AcknowledgementNotice, AnsweredFile
from shared.runs.records import Job

_BATCH = 500

_ANSWERING_JOBS = "SELECT DISTINCT job_id FROM possible_answers WHERE is_due"
_SENDERS = "SELECT job_id FROM steps WHERE answer_job_id = %s AND removed_at IS NULL"
_TAKE_ANSWERS = f"""
    WITH taken AS (
        UPDATE possible_answers SET is_due = false WHERE file_id IN (
            SELECT file_id FROM possible_answers WHERE job_id = %s AND is_due ORDER BY file_id LIMIT {_BATCH})
        RETURNING file_id)
    SELECT id, job_id, run_id, name, arrived_at FROM files JOIN taken ON file_id = id ORDER BY id"""
_FITS = """a.answer_job_id = %(job_id)s AND (
    names || rejected_names @> ARRAY[%(pattern)s::text]
    OR has_wildcard AND due_at > now() - interval '90 days' AND %(name)s LIKE ANY(names || rejected_names))"""
# A partner may accept a file on receipt and reject it later, so a rejection also fits an accepted delivery.
# Where names repeat, an answer that was lost must not shift each later one to the delivery before its own.
_ANSWERED_DELIVERY = f"""
    SELECT a.delivery_id, rejects FROM acknowledgements a
    JOIN deliveries d ON d.id = a.delivery_id JOIN steps s ON s.id = a.step_id,
    LATERAL (SELECT %(name)s LIKE ANY(rejected_names) AS rejects) answer
    WHERE {_FITS} AND s.job_id = ANY(%(senders)s) AND d.began_at <= %(arrived_at)s
      AND (a.answer_id IS NULL OR a.status = 'accepted' AND rejects)
    ORDER BY a.is_open DESC, a.status = 'awaited' DESC,
             CASE WHEN a.status = 'awaited' THEN d.id ELSE -d.id END
    LIMIT 1"""
_IS_REPEAT = f"""
    SELECT FROM acknowledgements a WHERE {_FITS} AND a.answer_id IS NOT NULL
      AND (a.status = 'rejected') = (%(name)s LIKE ANY(rejected_names)) LIMIT 1"""
_RECORD_ANSWER = """
    WITH used AS (DELETE FROM possible_answers WHERE file_id = %(id)s),
    proved AS (
        UPDATE deliveries SET evidence = 'answered', unconfirmed = NULL
        WHERE id = %(delivery_id)s AND evidence = 'inferred')
    UPDATE acknowledgements SET answer_id = %(id)s, is_open = %(rejects)s, dismissed_by = NULL,
           status = CASE WHEN %(rejects)s THEN 'rejected' ELSE 'accepted' END
    WHERE delivery_id = %(delivery_id)s"""
_WAITING_RESEND = """
    SELECT again.* FROM deliveries d JOIN deliveries again USING (file_id, step_id)
    WHERE d.id = %s AND again.status = 'waiting' AND NOT again.withdraw"""
# No other step has a use for it, and no delivery that it might answer is about to be recorded.
_IS_STRAY = """
    SELECT FROM files f WHERE id = %(id)s
      AND NOT EXISTS (SELECT FROM deliveries WHERE file_id = f.id)
      AND NOT EXISTS (SELECT FROM loads WHERE file_id = f.id)
      AND NOT EXISTS (SELECT FROM file_steps WHERE file_id = f.id AND kind = 'routing')
      AND NOT EXISTS (
          SELECT FROM steps s JOIN deliveries d ON d.step_id = s.id AND d.status = 'waiting'
          WHERE s.answer_job_id = f.job_id AND (d.rename_unknown OR d.phase = 'placed'))"""
_IS_LATE = """a.is_open AND a.status = 'awaited' AND a.due_at <= now()
              AND NOT EXISTS (SELECT FROM possible_answers WHERE job_id = a.answer_job_id AND is_due
                              AND arrived_at <= a.due_at)"""
_LATE_JOBS = (
    f"SELECT DISTINCT s.job_id FROM acknowledgements a JOIN steps s ON s.id = a.step_id WHERE {_IS_LATE}"
)
_MARK_OVERDUE = f"""
    UPDATE acknowledgements a SET status = 'overdue' FROM steps s
    WHERE s.id = a.step_id AND s.job_id = ANY(%s) AND {_IS_LATE} RETURNING delivery_id"""
_TO_TELL = """
    SELECT s.job_id, s.name AS target, a.status, f.id, f.name, d.path, a.due_at,
           a.answer_id, answer.name AS answer, answer.arrived_at AS answered_at,
           ARRAY(SELECT other.path FROM deliveries other
                 LEFT JOIN acknowledgements its ON its.delivery_id = other.id
                 WHERE (other.file_id, other.step_id) = (d.file_id, d.step_id) AND other.status = 'delivered'
                   AND CASE WHEN other.id > d.id THEN its.status IS DISTINCT FROM 'rejected'
                            ELSE other.id < d.id AND its.status = 'accepted' END
                 ORDER BY other.id) AS also_sent_as,
           EXISTS (SELECT FROM deliveries WHERE (file_id, step_id) = (d.file_id, d.step_id) AND id > d.id
                   AND status = 'skipped' AND finished_at = now()) AS resend_withdrawn
    FROM acknowledgements a JOIN deliveries d ON d.id = a.delivery_id JOIN files f ON f.id = d.file_id
    JOIN steps s ON s.id = a.step_id LEFT JOIN files answer ON answer.id = a.answer_id
    WHERE a.delivery_id = ANY(%s) ORDER BY s.job_id, s.name, a.status, d.id"""


def watch(database: Database) -> None:
    with database.transaction() as tx:
        answering = [row["job_id"] for row in tx.execute(_ANSWERING_JOBS)]
    for job_id in answering:  # A transaction each, since each locks its own senders.
        together_or_singly(database, "answers of job", [job_id], _match)
    with database.transaction() as tx:
        late = [row["job_id"] for row in tx.execute(_LATE_JOBS)]
    together_or_singly(database, "overdue answers of job", late, _report_overdue)


def _match(tx: Tx, job_ids: Sequence[int]) -> None:
    """Under the senders' locks, a delivery is on record now, or will have its answer looked at again."""
    [job_id], senders = job_ids, [row["job_id"] for row in tx.execute(_SENDERS, job_ids)]
    jobs = locks.lock_jobs(tx, [job_id, *senders])
    answered, strays = [], defaultdict(list)
    for answer in tx.execute(_TAKE_ANSWERS, job_ids).fetchall():
        answer |= {
            "name": answer["name"].lower(),
            "pattern": like_pattern(answer["name"]),
            "senders": senders,
        }
        if found := tx.execute(_ANSWERED_DELIVERY, answer).fetchone():
            _record(tx, answer, found)
            answered.append(found["delivery_id"])
        elif tx.execute(_IS_STRAY, answer).rowcount and not tx.execute(_IS_REPEAT, answer).rowcount:
            strays[answer["run_id"]].append(answer["id"])
    _tell(tx, jobs, answered)
    for run_id, file_ids in strays.items() if not jobs[job_id].deleted_at else ():
        routing.hold(tx, routing.routes_of(tx, job_id), run_id, file_ids, routing.UNMATCHED)
        holds.announce(tx, jobs[job_id], run_id)
    for id in jobs if answered else ():
        successes.look_again(tx, id)


def _record(tx: Tx, answer: Row, found: Row) -> None:
    tx.execute(_RECORD_ANSWER, answer | found)
    routing.end_hold(tx, answer["id"])
    resend = None if found["rejects"] else tx.execute(_WAITING_RESEND, [found["delivery_id"]]).fetchone()
    if resend:  # It was asked for while the file seemed lost, and would now double it.
        skipping.skip(tx, resend, "the partner's acceptance")
        if queueing.get_step(tx, resend["step_id"]).runs_on_arrival:
            queueing.announce_arrival(tx, resend["step_id"], None)


def _report_overdue(tx: Tx, job_ids: Sequence[int]) -> None:
    jobs = locks.lock_jobs(tx, job_ids)
    _tell(tx, jobs, [row["delivery_id"] for row in tx.execute(_MARK_OVERDUE, [list(jobs)])])


def _tell(tx: Tx, jobs: dict[int, Job], delivery_ids: list[int]) -> None:
    rows = tx.execute(_TO_TELL, [delivery_ids]).fetchall()
    for (job_id, target, status), group in groupby(
        rows, lambda row: (row["job_id"], row["target"], row["status"])
    ):
        files = list(map(_listed, group))
        for start in range(0, len(files), MOST_LISTED):
            listed = files[start : start + MOST_LISTED]
            notice = AcknowledgementNotice(event=f"transfer.{status}", target=target, files=listed)
            if status == "accepted" and not any(
                file.also_sent_as or file.resend_withdrawn for file in listed
            ):
                notices.announce_success(tx, jobs[job_id], notice)
            else:
                notices.announce_error(tx, jobs[job_id], None, notice)


def _listed(row: Row) -> AnsweredFile:
    return AnsweredFile(
        id=row["id"],
        name=row["name"],
        path=printable(from_bytes(row["path"])),
        due_at=row["due_at"].isoformat(),
        answer_id=row["answer_id"],
        answer=row["answer"],
        answered_at=row["answered_at"] and row["answered_at"].isoformat(),
        also_sent_as=[printable(from_bytes(path)) for path in row["also_sent_as"]],
        resend_withdrawn=row["resend_withdrawn"],
    )
