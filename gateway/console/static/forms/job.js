// The form of a job.

import { call, isAdmin, items, post, usableConnections } from "../api.js";
import { button, heading, link } from "../widgets.js";
import { capital } from "../words.js";
import { checkSections } from "./checks.js";
import { definitionForm, detour } from "./definition.js";
import { fileSection } from "./export.js";
import { field } from "./layout.js";
import { ownerChoice } from "./owner.js";
import { packFields } from "./packing.js";
import { stepKinds } from "./schemas.js";
import { sourceSection } from "./source.js";
import { deadlineSection, retryFields, scheduleFields, scheduleSection } from "./timing.js";

const names = (things) => things.map((each) => each.name);
const inWords = (name) => capital(name.replaceAll("_", " "));

/** What a job of this owner may refer to. */
function knownTo(owner, { connections, imports, counters, keys, jobs }) {
  const owned = owner.own;
  const inRole = (...roles) => names(owner.mayUse(connections).filter((each) => roles.includes(each.role)));
  const ifNone = [
    owner.role === "admin" ? "None yet. " : `None is lent to ${owner.name} yet. `,
    isAdmin() ? detour("/connections/new", "Make one.") : "Ask an admin.",
  ];
  return {
    connectionField: (path, ...roles) =>
      field(path, "Connection", { options: inRole(...roles), note: inRole(...roles).length === 0 && ifNone }),
    mailboxes: inRole("mailbox"),
    webhooks: inRole("webhook"),
    imports: names(owned(imports)),
    counters: names(owned(counters)),
    jobs: names(owned(jobs)),
    keys: owned(keys),
  };
}

const agentSection = {
  title: "OS-user lock",
  fields: [
    field("os_user", "OS user"),
    field("exit_on_os_user_mismatch", "Stop an agent that runs as someone else"),
  ],
};

const stepSection = ({ value }, { name, settings }) => ({
  title: inWords(name),
  fields: [
    field(name, `Pass each file through the step ${name}`, { type: "part", ticked: {}, wide: true }),
    Boolean(value(name)) && settings.map((setting) => field(`${name}.${setting}`, inWords(setting))),
  ],
});

const answerFields = ({ value }, at, jobs) => [
  field(`${at}.job`, "The partner's answers come by the job", {
    options: jobs,
    blank: "No answer is expected",
  }),
  Boolean(value(`${at}.job`)) && [
    field(`${at}.within`, "Answer due within"),
    field(`${at}.name`, "Answer that accepts"),
    field(`${at}.rejected_name`, "Answer that rejects"),
  ],
];

function targetSection(form, position, known) {
  const at = `targets.${position}`;
  return {
    title: `Target ${position + 1}`,
    item: at,
    actions: button("Remove", () => form.edit((job) => job.targets.splice(position, 1))),
    fields: [
      field(`${at}.name`, "Target name"),
      known.connectionField(`${at}.connection`, "files", "target", "mailbox"),
      field(`${at}.path`, "Destination"),
      /\{seq[:}]/.test(form.value(`${at}.path`) ?? "") && [
        field(`${at}.sequence.start`, "First number"),
        field(`${at}.sequence.reset`, "Start the count again"),
      ],
      field(`${at}.match`, "Only files that match", { rows: 1 }),
      field(`${at}.if_exists`, "If the name is taken"),
      known.mailboxes.includes(form.value(`${at}.connection`)) && [
        field(`${at}.collect_within`, "Collect within"),
        field(`${at}.after_collection`, "After collection"),
      ],
      scheduleFields(form, `${at}.schedule`, "Send"),
      packFields(form, at, known.keys),
      answerFields(form, `${at}.acknowledgement`, known.jobs),
    ],
    more: [
      field(`${at}.ready_marker`, "Ready marker"),
      field(`${at}.ordered`, "Strictly in order"),
      retryFields(form, `${at}.retry`),
    ],
  };
}

function destinationSections(form, known) {
  const targets = form.value("targets");
  const position = targets.length;
  const addTarget = () => {
    form.edit((job) => job.targets.push({}));
    requestAnimationFrame(() => document.getElementById(`field-targets.${position}.name`).focus());
  };
  return [
    targets.map((_, each) => targetSection(form, each, known)),
    {
      title: "Where files go",
      text: "Each target gets its own copy, and retries on its own.",
      actions: button("Add a target", addTarget),
      fields: [field("import", "Import", { options: known.imports })],
    },
  ];
}

const noticesSection = (form, known) => ({
  title: "Notices and retries",
  fields: [field("notify", "Mail the owner"), field("notify_also", "Also mail", { rows: 2 })],
  more: [
    retryFields(form, "retry"),
    field("run_on_success", "On success, run", { options: known.jobs, blank: "Nothing" }),
    field("run_on_failure", "On failure, run", { options: known.jobs, blank: "Nothing" }),
    field("webhooks", "Webhooks", { options: known.webhooks, none: "No webhook connection yet." }),
  ],
});

function sections(form, owner, known) {
  const type = form.value("source.type");
  const hasFiles = type !== "query";
  return [
    { title: "Job", fields: [field("name", "Name"), owner, field("active", "Active")] },
    sourceSection(form, known),
    type === "export" && fileSection(form),
    type === "agent" && agentSection,
    scheduleSection(form),
    hasFiles && [
      stepKinds().map((kind) => stepSection(form, kind)),
      checkSections(form, known),
      destinationSections(form, known),
      deadlineSection(form),
    ],
    noticesSection(form, known),
  ];
}

/** The next times of the job as it is typed, if they can be told, and the defaults that follow from its fields. */
async function lookAhead(job, id) {
  const [upcoming, { defaults }] = await Promise.all([
    call("POST", "/upcoming", { body: job, query: { job_id: id } }),
    post("/job-defaults", job),
  ]);
  return { job, defaults, times: upcoming.errors ? null : upcoming.items };
}

export async function jobForm(job) {
  const [owner, connections, imports, counters, keys, jobs] = await Promise.all([
    ownerChoice(job),
    usableConnections(),
    ...["/imports", "/counters", "/keys", "/jobs"].map((path) => items(path)),
  ]);
  const all = { connections, imports, counters, keys, jobs: jobs.filter((each) => each.id !== job?.id) };
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return [
    heading(job ? `Edit ${job.name}` : "New job", { above: link("/jobs", "Jobs") }),
    await definitionForm("jobs", job, {
      schema: "Job",
      initial: { source: { type: "pull" }, timezone, targets: [] },
      describe: (form) => sections(form, owner.field, knownTo(owner.chosen(form), all)),
      ask: (typed) => lookAhead(typed, job?.id),
    }),
  ];
}
