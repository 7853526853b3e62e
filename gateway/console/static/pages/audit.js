import { items } from "../api.js";
import { h } from "../dom.js";
import { csvLink, days } from "../widgets/periods.js";
import { card, chip, choice, code, empty, filters, heading, link, pages, quiet, table } from "../widgets.js";
import { capital, count, when } from "../words.js";

const DEFINITIONS = ["job", "connection", "import", "counter", "key", "user", "team"];
const RESOURCES = [...DEFINITIONS, "token", "run", "file", "report", "queue", "installation"];
const IN_WORDS = {
  write_check: "Write a test file to",
  hand_over: "Hand over the things of",
  sign_in: "Sign in as",
  sign_in_failed: "Failed sign-in as",
  login_failed: "Failed login to",
  repeat: "Repeated upload, taken only once, to",
  upload_refused: "No room for an upload to",
  recheck: "Repeat the check of file",
  dismiss: "Dismiss the rejected or overdue answer to",
  remove_file: "Remove a file from",
};
const DOWNLOADS = {
  connection: "Download a file from",
  run: "Download the rejects of run",
  report: "Download a report of",
};
const LONGEST_VALUE = 80;
const MOST_LINES = 4;

const folded = (summary, content) => h("details", {}, h("summary", {}, summary), content);

function shown(value) {
  if (value == null) return quiet("nothing");
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > LONGEST_VALUE ? folded(`${text.slice(0, LONGEST_VALUE)}…`, code(text)) : code(text);
}

/** What was created or deleted, as a line for each setting that has a value. */
function settings(field, value) {
  if (value == null) return [];
  const isPlain = (each) => typeof each !== "object";
  if (isPlain(value)) return [[field, shown(value)]];
  if (Array.isArray(value) && value.length && value.every(isPlain)) return [[field, shown(value)]];
  return Object.entries(value).flatMap(([key, part]) => settings(`${field}.${key}`, part));
}

function linesOf(action, field, { from, to, secret }) {
  if (secret) return [[field, quiet(action === "edit" ? "(a secret) was changed" : "(a secret)")]];
  if (action === "create" || action === "delete") return settings(field, to ?? from);
  return [[field, [shown(from), " → ", shown(to)]]];
}

const detail = (field, value) =>
  field === "hold" ? [code(value.code), " ", shown(value.message)] : shown(value);

function particulars({ action, changes, details }) {
  const lines = [
    ...Object.entries(changes).flatMap(([field, change]) => linesOf(action, field, change)),
    ...Object.entries(details)
      .filter(([, value]) => value != null && value !== false)
      .map(([field, value]) => [field, detail(field, value)]),
  ].map(([field, said]) => h("div", {}, `${field} `, said));
  return h(
    "div",
    { class: "entry" },
    lines.length > MOST_LINES ? folded(count(lines.length, "field"), lines) : lines,
  );
}

function subject({ action, resource, resource_id, name }) {
  const thing = name ?? resource_id;
  const words = action === "download" ? DOWNLOADS[resource] : IN_WORDS[action];
  const text = words
    ? `${words} ${thing ?? "an unknown user name"}`
    : `${capital(action)} ${resource} ${thing ?? ""}`;
  return resource_id ? link(`/audit?${new URLSearchParams({ resource, resource_id })}`, text) : text;
}

async function index(_, query) {
  const isFiltered = Object.keys(query).some((name) => name !== "page");
  const draw = (entries) =>
    table(
      entries,
      {
        When: (entry) => when(entry.at),
        Who: ({ user }) => link(`/audit?${new URLSearchParams({ user })}`, user),
        What: subject,
        Details: particulars,
      },
      isFiltered
        ? empty("No such entry", "Nothing in the log fits these filters.")
        : empty("Nothing yet", "Each change and trigger shows here, with who made it."),
    );
  const people = [...(await items("/users")).map(({ name }) => name).sort(), "sftp-server", "single-sign-on"];
  const controls = filters(
    query.resource_id && chip("resource_id", `${capital(query.resource || "id")} ${query.resource_id}`),
    query.action && chip("action", capital(query.action.replaceAll("_", " "))),
    choice("user", "Anyone", Object.fromEntries(people.map((name) => [name, name])), query),
    choice("resource", "Anything", RESOURCES, query),
    days(query),
  );
  return [
    heading("Audit log", { actions: csvLink("/audit", query) }),
    controls,
    card(null, await pages("/audit", query, draw)),
  ];
}

export const routes = { "/audit": index };
