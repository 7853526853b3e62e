// One file, and its trail.

import { get } from "../../api.js";
import { h } from "../../dom.js";
import { live } from "../../live.js";
import { answerBadge, answersInWords, showsAnswer } from "../../widgets/answers.js";
import { waitInWords } from "../../widgets/work.js";
import { badge, card, cause, code, facts, heading, link, note, quiet, table } from "../../widgets.js";
import { capital, moment, size, when } from "../../words.js";
import { actionButton, wholeFileButton } from "./actions.js";
import { endsHold, holdAlert } from "./hold.js";
import { rowsOf } from "./rows.js";

const identicalNote = ({ target, identical: { file_id, delivered_at } }) =>
  note(
    "An identical file, ",
    link(`/files/${file_id}`, `file ${file_id}`),
    `, was delivered to ${target}: `,
    moment(delivered_at),
    ". Skip this one, unless the same content should go twice.",
  );

const waitNote = (wait) =>
  note(waitInWords(wait), wait.file_id && [" ", link(`/files/${wait.file_id}`, `See file ${wait.file_id}`)]);

/** Whether a row, a state or an action is at the same step as another. */
const isAt = (one, other) =>
  (one.kind ?? one.step) === other.kind && (one.target ?? null) === (other.target ?? null);

function trailTable(file, rows, refresh) {
  const isLatest = (row) => rows.findLast((each) => isAt(each, row)) === row;
  const details = (row) => {
    const state = row.status === "waiting" ? file.states.find((each) => isAt(each, row)) : null;
    const skipper = row.status === "skipped" && row.skipped_by;
    // The advice is for a file that still needs someone.
    const error =
      isLatest(row) && row.status !== "skipped" ? row.error : row.error && { ...row.error, advice: null };
    return [
      row.detail,
      cause(error),
      state?.identical && identicalNote(state),
      state?.waiting && waitNote(state.waiting),
      skipper && note(`Skipped by ${skipper}.`),
      row.given_up && note(`Given up when the ${row.target ? "target" : "step"} was removed.`),
    ];
  };
  const belongs = (offer, row) =>
    offer.action === "dismiss"
      ? row.needsAttention && row.target === offer.target
      : !endsHold(offer) && isLatest(row) && isAt(offer, row);
  const offers = (row) => file.actions.filter((offer) => belongs(offer, row));
  return table(rows, {
    Step: (row) => row.title,
    Status: (row) => row.badge ?? badge(row.status),
    Detail: details,
    When: (row) => when(row.finished_at),
    "#Run": ({ run_id }) => (run_id ? link(`/runs/${run_id}`, `run ${run_id}`) : quiet("—")),
    Actions: (row) => offers(row).map((offer) => actionButton(file, offer, refresh)),
  });
}

/** For a step that the job got after the file had arrived. */
const firstTimeLabel = ({ action, target }) =>
  ({ resend: `Send to ${target}`, reimport: "Import", unpack: "Unpack" })[action];

/** A file that the partner has not collected, or not accepted, must not read as delivered. */
function standing({ status, collection, acknowledgement, states }) {
  const answers = states.filter(showsAnswer).map((state) => state.acknowledgement);
  const alike = answers.filter((each) => each.status === acknowledgement);
  const answer = alike.find((each) => each.open) ?? alike[0];
  if (status !== "delivered") return [badge(status), answer?.open && answerBadge(answer, capital)];
  const isUncollected = ["offered", "removed"].includes(collection);
  if (answer && !(isUncollected && answer.status === "accepted")) return answerBadge(answer, capital);
  return badge(isUncollected ? collection : status);
}

function draw(file, refresh) {
  const rows = rowsOf(file);
  const actions = file.actions.map((offer) => {
    if (endsHold(offer)) return null;
    if (!offer.step) return wholeFileButton(file, offer);
    return !rows.some((row) => isAt(offer, row)) && actionButton(file, offer, refresh, firstTimeLabel(offer));
  });
  return [
    heading(file.name, {
      above: [link(`/jobs/${file.job_id}`, file.job), ` / file ${file.id}`],
      beside: standing(file),
      actions,
    }),
    file.hold && holdAlert(file, refresh),
    card(
      null,
      facts({
        Arrived: moment(file.arrived_at),
        Size: size(file.size),
        "SHA-256": code(file.sha256),
        Answer: file.answers && h("p", {}, answersInWords(file.answers)),
        "Found incomplete":
          file.grew_at && `${moment(file.grew_at)}: it grew at the source after it was taken`,
        "Copy removed": file.expired_at && moment(file.expired_at),
      }),
    ),
    card("Trail", trailTable(file, rows, refresh)),
  ];
}

export const filePage = ({ id }) => live(() => get(`/files/${id}`), draw, 2000);
