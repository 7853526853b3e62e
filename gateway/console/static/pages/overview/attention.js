// The troubles that the API lists, each with its advice and the way to act on it.

import { isAdmin } from "../../api.js";
import { flat, h } from "../../dom.js";
import { badge, code, link, note, table } from "../../widgets.js";
import { stepName, when } from "../../words.js";

const FILE_STATUSES = {
  failed_files: "failed",
  outage: "waiting",
  unplanned: "waiting",
  job_paused: "waiting",
  connection_paused: "waiting",
  target_paused: "waiting",
};
const ANSWERS = { answer_rejected: "rejected", answer_overdue: "overdue" };

function filesLink({ job_id, target, cause, status, files, file, file_id }) {
  if (files === 1 || status === "rejected") return link(`/files/${file_id}`, file);
  const query = new URLSearchParams({
    job_id,
    ...(cause in ANSWERS ? { acknowledgement: ANSWERS[cause] } : { status: FILE_STATUSES[cause] ?? status }),
    ...(target && { target }),
  });
  // That list also has the files that are held for other causes.
  return link(
    `/files?${query}`,
    status === "held" ? "The held files" : `The ${files.toLocaleString()} files`,
  );
}

const nextSteps = (trouble) =>
  flat(
    trouble.files > 0 && (trouble.files === 1 || !trouble.connection_id) && filesLink(trouble),
    trouble.connection_id && link(`/connections/${trouble.connection_id}`, "The mailbox"),
    trouble.run_id &&
      link(`/runs/${trouble.run_id}`, trouble.status === "rejected" ? "Rejected rows" : "The run"),
    trouble.status === "paused" && isAdmin() && link("/maintenance", "Maintenance"),
  );

const why = (trouble) => [
  h(
    "span",
    { class: "cause" },
    trouble.message,
    trouble.error && [" ", code(trouble.error.code)],
    trouble.hold && [" ", code(trouble.hold.code)],
    h("span", { class: "advice" }, trouble.advice),
  ),
  h("div", { class: "note next-steps" }, nextSteps(trouble)),
];

function step(trouble) {
  if (trouble.hold?.code === "unrouted") return "Routing";
  return trouble.kind ? stepName(trouble) : trouble.status === "unsent" && "Notices";
}

const job = (trouble) => [
  trouble.job_id ? link(`/jobs/${trouble.job_id}`, trouble.job) : (trouble.connection ?? "Packhorse"),
  note(step(trouble) || (trouble.connection && "Mailbox")),
];

const keyOf = ({ job_id, kind, target, cause, message, hold }) =>
  [job_id, kind ?? message, target, cause, hold?.code].join("/");

export const troubleTable = (troubles, { withJob = true, whenEmpty } = {}) =>
  table(
    troubles.map((trouble) => ({ ...trouble, key: keyOf(trouble) })),
    {
      ...(withJob ? { Job: job } : { Step: step }),
      State: (trouble) => badge(trouble.cause in ANSWERS ? trouble.cause : trouble.status),
      Why: why,
      Since: (trouble) => [
        when(trouble.since),
        trouble.next_try_at && note("next try ", when(trouble.next_try_at)),
      ],
    },
    whenEmpty,
  );
