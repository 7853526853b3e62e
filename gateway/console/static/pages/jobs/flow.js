// A job drawn as the way that its files take. It is an ordered list, so it reads the same aloud.

import { flat, h } from "../../dom.js";
import { badge, card, code, link, note } from "../../widgets.js";
import {
  checkInWords,
  count,
  layersInWords,
  moment,
  scheduleInWords,
  sourceInWords,
  stepName,
  when,
} from "../../words.js";
import { targetPauseButton } from "../pausing.js";
import { sendButton } from "./actions.js";
import { nextNumber } from "./numbers.js";

const AFTER_PICKUP = {
  keep: "Leaves its files there",
  delete: "Deletes what it takes",
  move: "Moves what it takes",
};

const box = (title, state, ...content) =>
  h(
    "section",
    { class: "step", "aria-label": title, key: title },
    h("header", {}, h("h3", {}, title), state),
    ...content,
  );

const stepBox = (title, step, details, action) =>
  box(
    title,
    badge(step.state, step.state === "new" ? "Not run yet" : undefined),
    details,
    step.pause && note(step.pause.message),
    step.waiting_files > 0 && note(`${count(step.waiting_files, "file")} waiting`),
    step.offered_files > 0 && note(`${count(step.offered_files, "file")} offered, not collected yet`),
    step.last_run && note(link(`/runs/${step.last_run.id}`, "Last run"), " ", when(step.last_run.at)),
    action,
  );

const connection = (step, text) =>
  step.connection_id ? link(`/connections/${step.connection_id}`, text) : text;

function sourceDetails({ source, timezone, os_user }, step) {
  const since = source.next_since;
  const begins = since && (Date.parse(since) ? `at ${moment(since, timezone)}` : "with the first row");
  return [
    h("p", {}, connection(step, sourceInWords(source))),
    source.sql && h("pre", {}, code(source.sql)),
    begins && note(`Next window begins ${begins}`),
    source.path && source.after_pickup && note(AFTER_PICKUP[source.after_pickup]),
    source.type === "agent" && note(`OS user: ${os_user ?? "not yet known"}`),
  ];
}

const jobLink = (name) => link(`/jobs?${new URLSearchParams({ search: name })}`, name);

const answerNote = ({ job, name, rejected_name, within }) =>
  note(
    "Awaits ",
    code(name),
    rejected_name && [" or ", code(rejected_name)],
    ` within ${within}, by the job `,
    jobLink(job),
  );

function perFileDetails(job, { kind }) {
  if (kind === "unpack") return h("p", {}, layersInWords(job.source.unpack));
  const checks = job.checks.map((check) => h("li", {}, checkInWords(check)));
  return kind === "checks" && h("ol", {}, checks);
}

const followers = ({ run_on_success, run_on_failure }) => [
  run_on_success && note("On success, it runs ", jobLink(run_on_success), "."),
  run_on_failure && note("On failure, it runs ", jobLink(run_on_failure), "."),
];

function targetBox(job, step) {
  const target = job.targets.find(({ name }) => name === step.target);
  const details = target && [
    h("p", {}, connection(step, target.connection), ": ", code(target.path)),
    target.match.length > 0 &&
      note(
        "Only ",
        target.match.map((glob, at) => [at > 0 && " or ", code(glob)]),
      ),
    target.pack.length > 0 && note(layersInWords(target.pack)),
    note(scheduleInWords(target.schedule), target.next_run_at && [", next ", when(target.next_run_at)]),
    target.collect_within && note(`To be collected within ${target.collect_within}`),
    target.acknowledgement && answerNote(target.acknowledgement),
    job.active && !step.pause && step.not_due && note(step.not_due.message),
    target.next_seq !== null && nextNumber(job, target),
  ];
  return stepBox(stepName(step), step, details, [
    step.actions.includes("send") && sendButton(job, step.target),
    // Someone who may only read is offered no action on the job either.
    target && job.now.actions.length > 0 && targetPauseButton(job, target),
  ]);
}

const importBox = (step, definition) =>
  stepBox(
    "Import",
    step,
    definition && [
      h("p", {}, link(`/imports/${definition.id}`, definition.name)),
      note(`Into ${definition.table} on ${definition.connection}`),
    ],
  );

const counterBox = ({ id, name, value, updated_at }) =>
  box(
    "Counter",
    updated_at ? badge("ok", "Set") : badge("new", "Not set yet"),
    h("p", {}, link(`/counters/${id}`, name), updated_at && `: ${value}`),
    updated_at && note(when(updated_at)),
  );

export function flowCard(job, { definition, counter }) {
  const [source, ...later] = job.now.steps;
  const ofKind = (kind) => later.filter((step) => step.kind === kind);
  const perFile = later.filter((step) => !["delivery", "import"].includes(step.kind));
  const ends = flat(
    ofKind("delivery").map((step) => targetBox(job, step)),
    ofKind("import").map((step) => importBox(step, definition)),
    counter && counterBox(counter),
  );
  const stages = [
    stepBox("Source", source, sourceDetails(job, source)),
    ...perFile.map((step) => stepBox(stepName(step), step, perFileDetails(job, step))),
    ends.length ? ends : box("Store", null, note("With no target and no import, files stay in Packhorse.")),
  ];
  return card("Flow", [
    h(
      "ol",
      { class: "flow" },
      stages.map((stage) => h("li", {}, stage)),
    ),
    followers(job),
  ]);
}
