// The pause of the whole installation: its banner, its page, and the review after a restore.

import { call, get, isAdmin, post } from "../api.js";
import { h } from "../dom.js";
import { live, refreshAll } from "../live.js";
import {
  ask,
  badge,
  button,
  card,
  code,
  empty,
  heading,
  link,
  linkButton,
  note,
  table,
  toast,
} from "../widgets.js";
import { moment, when } from "../words.js";

const SOURCE_RISKS = {
  keep: "Takes again what it took since.",
  delete: "What it took since is unknown here, and gone from the source.",
  move: "What it took since is unknown here, and lies where it was moved to.",
  upload: "What was uploaded since is unknown here.",
  mailbox: "What was uploaded since is unknown here.",
  export: "Exports again what it exported since.",
};

async function setPaused(paused, message) {
  await call("PUT", "/pause", { body: { paused, message } });
  await refreshAll();
}

const INACTIVE = "Inactive. Activate it, which sends nothing during the pause, then fetch and skip.";

const windowAdvice = (row) =>
  `Its window begins at ${moment(row.next_since)}. Set that to where the last file that went out ended.`;
const canFetch = (row) => !["upload", "mailbox"].includes(row.type);
const advice = (row) => (row.next_since ? windowAdvice(row) : canFetch(row) && !row.active && INACTIVE);

const countName = (row) => `${row.job}, ${row.target}${row.day ? ` on ${row.day}` : ""}`;
const risk = (words, items) =>
  items.length > 0 && [
    h("p", {}, words),
    h(
      "ul",
      {},
      items.map((item) => h("li", {}, item)),
    ),
  ];

function mayResume({ unfetched, numbers }) {
  const unset = numbers.filter((row) => !row.is_set);
  if (!unfetched.length && !unset.length) {
    return ask(
      "Resume after the restore?",
      "Every file that still waits will be sent or offered, even if it went before the restore.",
      "Resume",
    );
  }
  return ask(
    unfetched.length ? "Some sources have not been fetched" : "Some numbers have not been set",
    [
      risk(
        "These jobs would send again what they sent since the backup. Fetch each to its end, and skip what has gone.",
        unfetched.map((row) => [row.job, advice(row) && `: ${advice(row)}`]),
      ),
      risk("These targets would repeat the numbers that they used since the backup.", unset.map(countName)),
    ],
    "Resume anyway",
    "danger",
  );
}

const resumeButton = () =>
  button(
    "Resume",
    async () => {
      const { review } = await get("/pause", { limit: 1 });
      if (!review || (await mayResume(review))) await setPaused(false);
    },
    "primary",
  );

export function pauseBanner() {
  return live(
    () => get("/pause"),
    (pause) =>
      pause.paused &&
      h(
        "div",
        { class: "alert warn", role: "status" },
        h("p", {}, h("strong", {}, "Packhorse is paused. "), pause.message),
        isAdmin() &&
          h(
            "div",
            { class: "actions" },
            pause.review && linkButton("/maintenance", "Review"),
            resumeButton(),
          ),
      ),
  );
}

function listCard(title, { count, items }, fields, help) {
  const more = count > items.length && ` These are the first ${items.length} of ${count}.`;
  return card(title, [table(items, fields, empty("None")), count > 0 && note(help, more)]);
}

const job = (row) => row.job_id && link(`/jobs/${row.job_id}`, row.job);

function mailboxCards({ offers, uploads }, refresh) {
  const remove = async (rows) => {
    const removed = await post("/pause/remove", { ids: rows.map((row) => row.id) });
    toast(`Removed ${removed.offers + removed.uploads}.`);
    await refresh();
  };
  const removeOffersLike = async (row) => {
    const rows = offers.items.filter((each) => each.job_id === row.job_id && each.mailbox === row.mailbox);
    const question = `The files of ${row.job} that are listed here (${rows.length}) will leave ${row.mailbox}.`;
    if (await ask("Remove them all?", question, "Remove all", "danger")) await remove(rows);
  };
  const removeUpload = async (row) => {
    const question = `Packhorse has no other copy of ${row.path}.`;
    if (await ask("Remove the upload?", question, "Remove", "danger")) await remove([row]);
  };
  const fields = (actions) => ({
    Path: (row) => (row.file_id ? link(`/files/${row.file_id}`, row.path) : code(row.path)),
    Mailbox: (row) => row.mailbox,
    Job: job,
    Since: (row) => when(row.since),
    Actions: actions,
  });
  return [
    offers.count > 0 &&
      listCard(
        "Offered files that may have been collected",
        offers,
        fields((row) => [
          button("Remove", () => remove([row])),
          button("Remove all", () => removeOffersLike(row)),
        ]),
        "Partners can't download these until you resume. Ask them, and remove those that they have.",
      ),
    uploads.count > 0 &&
      listCard(
        "Uploads that may have been passed on",
        uploads,
        fields((row) => button("Remove", () => removeUpload(row))),
        "Remove those that a job took since the backup, or it will take them again.",
      ),
  ];
}

function numbersCard(numbers, refresh) {
  const inputId = (row) => `next-seq-${numbers.indexOf(row)}`;
  const set = async (row) => {
    const next_seq = document.getElementById(inputId(row)).value || row.next_seq;
    const body = { target: row.target, next_seq, day: row.day ?? undefined };
    await call("PUT", `/jobs/${row.job_id}/next-seq`, { body });
    toast(`The next file for ${row.target} gets the number ${next_seq}.`);
    await refresh();
  };
  const fields = {
    Job: job,
    Target: (row) => [row.target, row.day && ` on ${row.day}`],
    "Next number": (row) => `${row.next_seq}, ${row.is_set ? "as set" : "as in the backup"}`,
    Actions: (row) => [
      h("input", {
        id: inputId(row),
        inputmode: "numeric",
        size: 8,
        "aria-label": `Next number of ${countName(row)}`,
        placeholder: row.next_seq,
      }),
      button("Set", () => set(row)),
    ],
  };
  return (
    numbers.length > 0 &&
    listCard(
      "Numbers that may have been used",
      { count: numbers.length, items: numbers },
      fields,
      "Ask each partner for the last number that it has, and set the next one, even if it is the same.",
    )
  );
}

function review({ deliveries, loads, steps, numbers, offers, uploads, sources }, refresh) {
  const skip = async (choice) => {
    const skipped = await post("/pause/skip", choice);
    toast(`Skipped ${skipped.deliveries + skipped.loads + skipped.steps}.`);
    await refresh();
  };
  const skipAll = async (row, choice) => {
    const place = row.step ? "any further" : `to ${row.target ?? "its import"}`;
    const question = `No file of ${row.job} in this list will go ${place}.`;
    if (await ask("Skip them all?", question, "Skip all", "danger")) await skip(choice);
  };
  const waiting = (only) => ({
    File: (row) => link(`/files/${row.file_id}`, row.name),
    Job: job,
    ...(only === "steps"
      ? { State: (row) => `${row.status} at ${row.step}` }
      : { To: (row) => row.target ?? "Import" }),
    Modified: (row) => row.modified_at && when(row.modified_at),
    Actions: (row) => {
      const choice = { job_id: row.job_id, target: row.target, only };
      return [
        button("Skip", () => skip({ ...choice, file_ids: [row.file_id] })),
        button("Skip all", () => skipAll(row, choice)),
      ];
    },
  });
  return [
    listCard(
      "Deliveries that may have gone",
      deliveries,
      waiting("deliveries"),
      "Ask the partner, and skip those that arrived.",
    ),
    listCard(
      "Loads that may be done",
      loads,
      waiting("loads"),
      "A file that had arrived before the backup is never loaded twice.",
    ),
    steps.count > 0 &&
      listCard(
        "Files that wait or are held, and may have gone on",
        steps,
        waiting("steps"),
        "Skip those that were released or passed since the backup, or they can be sent a second time.",
      ),
    numbersCard(numbers, refresh),
    ...mailboxCards({ offers, uploads }, refresh),
    listCard(
      "Sources",
      sources,
      {
        Job: job,
        Path: (row) => row.path && code(row.path),
        Risk: (row) => SOURCE_RISKS[row.after_pickup ?? row.type],
        Actions: (row) => [
          row.fetch && badge(row.fetch),
          row.fetch_error,
          advice(row),
          canFetch(row) &&
            !row.next_since &&
            row.active &&
            button("Fetch", () => post("/pause/fetch", { job_id: row.job_id }).then(refresh)),
        ],
      },
      "Fetch takes what a source holds and sends nothing. Its files then show above, where you can skip them.",
    ),
  ];
}

async function page() {
  const message = h("input", {
    id: "pause-message",
    "aria-label": "Why",
    placeholder: "Why, for all to read",
  });
  const draw = (pause, refresh) => {
    if (pause.review) return review(pause.review, refresh);
    if (pause.paused)
      return card(
        null,
        empty(pause.running ? `Attempts still stopping: ${pause.running}` : "Nothing is running"),
      );
    return card(
      null,
      empty(
        "Packhorse is running",
        "A pause stops all pickups, deliveries, imports and counts. Uploads are still taken.",
        h(
          "div",
          { class: "actions" },
          message,
          button(
            "Pause",
            () => setPaused(true, document.getElementById("pause-message").value || null).then(refresh),
            "danger",
          ),
        ),
      ),
    );
  };
  return [heading("Maintenance"), await live(() => get("/pause", { limit: 1000 }), draw)];
}

export const routes = { "/maintenance": page };
