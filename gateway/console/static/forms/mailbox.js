// The form that makes a mailbox and its jobs, all or nothing.

import { call, connectionTypes, items, session, usableConnections } from "../api.js";
import { h } from "../dom.js";
import { ownerNamed } from "../owners.js";
import { ask, button, copyable, go, heading, link, linkButton, toast } from "../widgets.js";
import { write } from "./documents.js";
import { form } from "./form.js";
import { field } from "./layout.js";
import { ownerChoice } from "./owner.js";
import { loadSchemas, settingAt } from "./schemas.js";

const LETTERS = "abcdefghijkmnpqrstuvwxyz23456789"; // 32, so each is as likely, and none looks like another.
const PASSWORD_LENGTH = 24;

function newPassword() {
  const bytes = crypto.getRandomValues(new Uint8Array(PASSWORD_LENGTH));
  return Array.from(bytes, (byte) => LETTERS[byte % LETTERS.length]).join("");
}

/** The form's document has a part for each definition. This gives the `field` of one part. */
const fieldsOfPart = (part, schema, kind) => (path, label, more) =>
  field(`${part}.${path}`, label, { ...settingAt(schema, kind, path), ...more });

const mailboxField = fieldsOfPart("mailbox", "Connection", { type: "mailbox" });
const incomingField = fieldsOfPart("incoming", "Job", { source: { type: "mailbox" } });
const outgoingField = fieldsOfPart("outgoing", "Job", { source: { type: "upload" } });

const tick = (part, label) => field(part, label, { type: "part", ticked: {}, wide: true });
const jobName = (mailbox, part) => `${mailbox?.name ?? "NAME"}-${part === "incoming" ? "in" : "out"}`;
const DEFAULT_PATHS = { incoming: "in/*", outgoing: "out/" };

function mailboxSection({ edit }, { settings, owner }) {
  const place = ({ name, label, kind }) => mailboxField(name, label, { wide: kind === "list" });
  const generate = () => {
    edit((setup) => write(setup, "mailbox.password", newPassword()), "mailbox.password");
    toast("Generated. It is shown once the mailbox is made.");
  };
  return {
    title: "Mailbox",
    actions: button("Generate a password", generate),
    fields: [
      mailboxField("name", "Name"),
      { ...owner.field, help: "Owns the jobs. A member or a team is lent the mailbox." },
      settings.filter((each) => !each.advanced).map(place),
    ],
    more: settings.filter((each) => each.advanced).map(place),
  };
}

function incomingSection({ value }, { places, imports, owner }) {
  const chosen = owner.chosen({ value });
  const names = (things) => things.map((each) => each.name);
  return {
    title: "From the partner",
    fields: [
      tick("incoming", "The partner uploads files"),
      Boolean(value("incoming")) && [
        incomingField("name", "Name of the job that takes them", {
          default: jobName(value("mailbox"), "incoming"),
        }),
        incomingField("source.path", "Files to take", { default: DEFAULT_PATHS.incoming }),
        incomingField("source.ready_marker", "Ready marker"),
        incomingField("import", "Import", { options: names(chosen.own(imports)) }),
        incomingField("targets.0.connection", "Deliver them to", {
          options: names(chosen.mayUse(places)),
          blank: "Nowhere yet",
        }),
        Boolean(value("incoming.targets.0.connection")) && incomingField("targets.0.path", "Destination"),
      ],
    ],
  };
}

const outgoingSection = ({ value }) => ({
  title: "To the partner",
  text: "This job takes uploads from the API and the console. Edit it afterwards for another source.",
  fields: [
    tick("outgoing", "The partner collects files"),
    Boolean(value("outgoing")) && [
      outgoingField("name", "Name of the job that offers them", {
        default: jobName(value("mailbox"), "outgoing"),
      }),
      outgoingField("targets.0.path", "Offer them in", { default: DEFAULT_PATHS.outgoing }),
      outgoingField("targets.0.collect_within", "Collect within"),
      outgoingField("targets.0.after_collection", "After collection"),
    ],
  ],
});

/** By their parts of the form. */
function jobsOf({ mailbox, incoming, outgoing }, owner) {
  const connection = mailbox.name;
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const job = (part, rest) => [part, { name: jobName(mailbox, part), owner, timezone, ...rest }];
  const offered = { name: connection, connection, path: DEFAULT_PATHS.outgoing, ...outgoing?.targets?.[0] };
  return [
    incoming &&
      job("incoming", {
        ...incoming,
        source: { type: "mailbox", connection, path: DEFAULT_PATHS.incoming, ...incoming.source },
        targets: (incoming.targets ?? []).map((target) => ({ name: target.connection, ...target })),
      }),
    outgoing && job("outgoing", { ...outgoing, source: { type: "upload" }, targets: [offered] }),
  ].filter(Boolean);
}

async function create({ mailbox = {}, owner = session.user.name, ...parts }) {
  const jobs = jobsOf({ mailbox, ...parts }, owner);
  const users = (await ownerNamed(owner))?.role === "admin" ? [] : [owner];
  const body = { connections: [{ ...mailbox, type: "mailbox", users }], jobs: jobs.map(([, job]) => job) };
  const inForm = (path) =>
    path.replace("connections.0", "mailbox").replace(/^jobs\.(\d)/, (_, position) => jobs[position][0]);
  await call("POST", "/apply", { body, query: { create_only: true } }).catch((problem) => {
    problem.errors = Object.fromEntries(
      Object.entries(problem.errors).map(([at, said]) => [inForm(at), said]),
    );
    throw problem;
  });
  if (mailbox.password)
    await ask("Copy the password now", [
      copyable(mailbox.password, "Copy the password"),
      h("p", {}, "It is not shown again. Send it to the partner apart from the other details."),
    ]);
  const [made] = await items("/connections", { name: mailbox.name });
  go(`/connections/${made.id}/details`);
}

export async function mailboxForm() {
  const [types, owner, connections, imports] = await Promise.all([
    connectionTypes(),
    ownerChoice(),
    usableConnections(),
    items("/imports"),
    loadSchemas(),
  ]);
  const places = connections.filter(({ role }) => ["files", "target", "mailbox"].includes(role));
  const known = { settings: types.mailbox.settings, owner, places, imports };
  return [
    heading("New mailbox", {
      above: link("/connections", "Connections"),
      below: "A partner's account on our SFTP server, with the jobs that serve it.",
    }),
    form({
      label: "Make the mailbox",
      initial: { incoming: {}, outgoing: {} },
      describe: (typed) => [
        mailboxSection(typed, known),
        incomingSection(typed, known),
        outgoingSection(typed),
      ],
      submit: create,
      cancel: linkButton("/connections", "Cancel"),
    }),
  ];
}
