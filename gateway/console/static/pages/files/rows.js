// The rows of a file's trail, oldest first.

import { flat, h } from "../../dom.js";
import { answerBadge } from "../../widgets/answers.js";
import { rejectsBadge } from "../../widgets/work.js";
import { badge, cause, code, link, note } from "../../widgets.js";
import { capital, checkName, clock, count, moment } from "../../words.js";

const SKIP_NOTES = {
  waiting: "A skip is asked for, unless the partner has it already.",
  delivered: "A skip came too late.",
};

const arrivalRow = (file) => ({
  key: "arrival",
  title: file.parent_id ? "Unpacking" : "Pickup",
  status: "succeeded",
  finished_at: file.arrived_at,
  run_id: file.run_id,
  detail: [
    code(file.path),
    file.parent_id && note("out of ", link(`/files/${file.parent_id}`, `file ${file.parent_id}`)),
  ],
});

const stepRow = (step, file) => ({
  ...step,
  key: step.kind,
  title: step.kind === "unpack" ? "Unpacking" : capital(step.kind),
  detail: step.files !== null && link(`/files?parent_id=${file.id}`, count(step.files, "file")),
});

const DECISIONS = { released: "Released", discarded: "Discarded", rechecked: "Asked for" };

function outcomeRow(outcome, at, kind) {
  const { type, status, by, message } = outcome;
  const isApproval = type === "approval" && status === "released";
  return {
    key: `${kind} ${at}`,
    kind,
    title: checkName(type),
    badge: badge(status, isApproval ? "Approved" : undefined),
    finished_at: outcome.at,
    detail: by
      ? [`${isApproval ? "Approved" : DECISIONS[status]} by ${by}.`, message && note(`Reason: ${message}`)]
      : message && cause(outcome),
  };
}

/** A row for each outcome, and one for the step itself unless they tell how it stands. */
function checkRows(step, file) {
  const outcomes = file.checks.filter(({ type }) => (type === "routing") === (step.kind === "routing"));
  const rows = outcomes.map((outcome, at) => outcomeRow(outcome, at, step.kind));
  if (!rows.length || !["passed", "held", "discarded"].includes(step.status))
    return [rows, stepRow(step, file)];
  // Only the step's last run is known, which made the outcomes since a user last decided.
  const decided = outcomes.findLastIndex(({ by }) => by);
  return rows.map((row, at) => (at > decided ? { ...row, run_id: step.run_id } : row));
}

function collectionInWords({ collection, collected_at, collect_by }) {
  if (collection === "collected") return `The partner collected it: ${moment(collected_at)}.`;
  if (collection === "removed") return "It left the mailbox before the partner had read all of it.";
  return `The partner has not collected it yet.${collect_by ? ` It is due by ${moment(collect_by)}.` : ""}`;
}

function deliveryRow(delivery, at, all) {
  const { target, status, unconfirmed, evidence } = delivery;
  const isResend = all.findIndex((each) => each.target === target) < at;
  return {
    ...delivery,
    key: `delivery ${at}`,
    kind: "delivery",
    error: status === "waiting" ? delivery.error : null,
    title: `${isResend ? "Resend" : "Delivery"} to ${target}`,
    status: unconfirmed || evidence === "inferred" ? "unconfirmed" : (delivery.collection ?? status),
    detail: [
      delivery.path && code(delivery.path),
      delivery.seq != null && note(`Number ${delivery.seq}`),
      delivery.collection && note(collectionInWords(delivery)),
      unconfirmed && note(`${unconfirmed.message} Ask the partner, then confirm or resend it.`),
      evidence === "attested" && note("A user confirmed that the partner has it."),
      evidence === "answered" && note("The partner's answer shows that it has the file."),
      delivery.skip_requested && status in SKIP_NOTES && note(SKIP_NOTES[status]),
      delivery.may_be_repeated &&
        note("A write under its final name broke off. The partner may have taken a part, or taken it twice."),
      delivery.resumed && note("It went on from the part that an earlier attempt had written."),
    ],
  };
}

function loadRow(load, at) {
  const { result, status } = load;
  return {
    ...load,
    key: `load ${at}`,
    kind: "import",
    title: [
      at ? "Reimport" : "Import",
      load.table && note(`${load.import ?? "An import"}, into ${load.table}`),
    ],
    detail: [
      status === "loaded" && `${count(result.rows_loaded, "row")} loaded `,
      result?.rows_rejected > 0 &&
        link(`/runs/${load.run_id}/rejects`, rejectsBadge(result.rows_rejected, status)),
      result?.superseded_by && note(`A newer file, ${result.superseded_by}, has been loaded.`),
      load.may_be_loaded &&
        status === "skipped" &&
        note("An attempt broke off as it loaded this file, so the table may have its rows."),
    ],
  };
}

function answerInWords({ status, file_id, file, answered_at, due_at }, target) {
  if (status === "awaited") return `${target} is to answer by ${moment(due_at)}.`;
  if (status === "overdue") return `${target} did not answer by ${moment(due_at)}.`;
  const answer = file_id && [", in ", link(`/files/${file_id}`, file)];
  return [`${capital(status)} by ${target}`, answered_at && ` at ${clock(answered_at)}`, answer];
}

const answerRow = ({ target, acknowledgement: answer }, at) =>
  answer && {
    key: `answer ${at}`,
    kind: "answer",
    target,
    title: `Answer from ${target}`,
    badge: answerBadge(answer, capital),
    finished_at: answer.answered_at,
    needsAttention: Boolean(answer.advice),
    detail: [
      h("p", {}, answerInWords(answer, target)),
      answer.advice && note(answer.advice),
      answer.dismissed_by && note(`Dismissed by ${answer.dismissed_by}.`),
      !answer.open &&
        !answer.dismissed_by &&
        answer.status !== "accepted" &&
        note("The file was sent again."),
    ],
  };

export const rowsOf = (file) =>
  flat(
    arrivalRow(file),
    file.steps.map((step) => (["checks", "routing"].includes(step.kind) ? checkRows : stepRow)(step, file)),
    file.deliveries.map(deliveryRow),
    file.imports.map(loadRow),
    file.deliveries.map(answerRow),
  );
