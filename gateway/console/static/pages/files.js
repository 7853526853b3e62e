import { session } from "../api.js";
import { h } from "../dom.js";
import { answerBadge, answersInWords, showsAnswer } from "../widgets/answers.js";
import { chips, fileInWords, jobInWords, runInWords } from "../widgets/chips.js";
import { csvLink, days } from "../widgets/periods.js";
import { rejectsBadge, waitInWords } from "../widgets/work.js";
import {
  badge,
  card,
  choice,
  empty,
  filters,
  heading,
  link,
  note,
  pages,
  quiet,
  searchBox,
  table,
} from "../widgets.js";
import { size, when } from "../words.js";
import { bulkButtons, tickBox } from "./files/bulk.js";
import { filePage } from "./files/page.js";

const STATUSES = [
  "failed",
  "held",
  "unconfirmed",
  "waiting",
  "delivered",
  "loaded",
  "unpacked",
  "discarded",
  "skipped",
];
const ANSWERS = { awaited: "Answer awaited", overdue: "Answer overdue", rejected: "Rejected" };
const FILTERS = {
  job_id: jobInWords,
  run_id: async (id) => `Brought by ${await runInWords(id)}`,
  handled_by: async (id) => `Files of ${await runInWords(id)}`,
  parent_id: async (id) => `Unpacked from ${await fileInWords(id)}`,
  target: (name) => `Target ${name}`,
  name: (name) => `Named ${name}`,
};

function stateBadges({ kind, target, status, again, times, rows_rejected, collection, acknowledgement }) {
  const standing = collection === "removed" ? "removed unread" : (collection ?? status);
  const repeats = collection || acknowledgement ? `, sent ${times} times` : ` ${times} times`;
  const worded = (words) => `${target ?? kind}: ${words}${times > 1 ? repeats : ""}`;
  return [
    showsAnswer({ status, collection, acknowledgement })
      ? answerBadge(acknowledgement, worded)
      : badge(collection ?? status, worded(standing)),
    again && badge(again, `${target ? "resend" : "reimport"} ${again}`),
    rejectsBadge(rows_rejected, status),
  ];
}

function whereabouts({ states, error, hold, answers }) {
  const wait = states.find((state) => state.waiting)?.waiting;
  return [
    h("div", { class: "badges states" }, states.length ? states.map(stateBadges) : quiet("stored")),
    hold && note(hold.message),
    answers && note(answersInWords(answers)),
    error ? note(error.message) : wait && note(waitInWords(wait)),
  ];
}

export const fileTable = (files, { withJob = true, ticked } = {}) =>
  table(
    files,
    {
      ...(ticked && { Tick: (file) => tickBox(file, ticked) }),
      File: (file) => link(`/files/${file.id}`, file.name),
      ...(withJob && { Job: (file) => link(`/jobs/${file.job_id}`, file.job) }),
      Where: whereabouts,
      "#Size": (file) => size(file.size),
      Arrived: (file) => when(file.arrived_at),
    },
    empty("No files", "Each file that a job takes shows here, with where it went."),
  );

async function index(_, query) {
  const isFiltered = Object.keys(query).some((name) => name !== "page");
  const ticked = session.user.role === "auditor" ? null : new Map();
  const draw = (files) =>
    files.length || !isFiltered
      ? fileTable(files, { ticked })
      : empty("No such file", "No file passes the filters above.");
  const [chosen, list] = await Promise.all([chips(FILTERS, query), pages("/files", query, draw)]);
  const controls = filters(
    chosen,
    choice("status", "Any status", STATUSES, query),
    choice("acknowledgement", "Any answer", ANSWERS, query),
    days(query),
    searchBox("Search by name", query),
  );
  const actions = [ticked && bulkButtons(query, ticked), csvLink("/files", query)];
  return [heading("Files", { actions }), controls, card(null, list)];
}

export const routes = { "/files": index, "/files/:id": filePage };
