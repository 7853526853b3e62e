import { connectionTypes, get, isAdmin } from "../api.js";
import { h } from "../dom.js";
import { connectionForm } from "../forms/connection.js";
import { mailboxForm } from "../forms/mailbox.js";
import { live, refreshAll } from "../live.js";
import {
  button,
  card,
  code,
  copyButton,
  deleteButton,
  empty,
  facts,
  heading,
  link,
  linkButton,
  note,
  pages,
  quiet,
  table,
  usesCard,
} from "../widgets.js";
import { count } from "../words.js";
import { testConnection } from "./connection-test.js";
import { testWriting } from "./connection-write-test.js";
import { detailsPage } from "./mailboxes/details.js";
import { loginsPage } from "./mailboxes/logins.js";
import { mailboxPage } from "./mailboxes/page.js";
import { connectionPauseButton, pauseAlert, pauseInWords, withPause } from "./pausing.js";

const place = (connection) =>
  connection.type === "mailbox"
    ? `Logs in as ${connection.username}`
    : (connection.address ?? quiet("kept secret"));

const publicKeyCard = ({ public_key, key_fingerprint }) =>
  card(
    "Public key, for the partner",
    facts({
      Key: [h("p", {}, code(public_key)), copyButton(public_key, "Copy the public key")],
      Fingerprint: code(key_fingerprint),
    }),
  );

async function index() {
  const types = await connectionTypes();
  const make = isAdmin() && [
    linkButton("/connections/new-mailbox", "New mailbox"),
    linkButton("/connections/new", "New connection", "primary"),
  ];
  const draw = (connections) =>
    table(
      connections,
      {
        Connection: (each) => [
          link(`/connections/${each.id}`, each.name),
          each.paused && note(pauseInWords(each)),
        ],
        Type: (each) => types[each.type].label,
        Where: place,
        "Lent to": (each) => each.users.join(", ") || quiet("admins only"),
      },
      empty(
        "No connections yet",
        isAdmin()
          ? "A connection is a partner's server or mailbox, a folder, a database, a webhook or a service that checks files."
          : "Ask an admin to lend you one.",
      ),
    );
  return [heading("Connections", { actions: make }), card(null, await pages("/connections", {}, draw))];
}

async function show({ id }) {
  if ((await get(`/connections/${id}`)).type === "mailbox") return mailboxPage(id);
  const [types, uses] = await Promise.all([
    connectionTypes(),
    usesCard(`/connections/${id}`, "Nothing names this connection."),
  ]);
  let outcome = null;
  const say = (content) => {
    outcome = content;
    return refreshAll();
  };
  const test = (connection) => testConnection(connection, say);

  return live(
    () => withPause(id),
    (connection) => [
      heading(connection.name, {
        above: link("/connections", "Connections"),
        actions: [
          types[connection.type].capabilities.includes("check") && [
            button("Test", () => test(connection), "primary"),
            ["files", "target"].includes(types[connection.type].role) &&
              button("Try a write", () => testWriting(connection, say)),
          ],
          connectionPauseButton(connection),
          isAdmin() && [
            linkButton(`/connections/${id}/edit`, "Edit"),
            deleteButton("connections", connection),
          ],
        ],
      }),
      pauseAlert(connection),
      outcome && h("div", { role: "status" }, outcome),
      card(
        null,
        facts({
          Type: types[connection.type].label,
          Where: place(connection),
          "Jump host": connection.via,
          "Legacy algorithms": connection.legacy_algorithms ? "Allowed" : null,
          Root: connection.host && connection.root,
          "Host keys":
            connection.host_keys &&
            (connection.host_keys.length
              ? `${count(connection.host_keys.length, "key")} trusted`
              : "None yet. Test it to see the server's."),
          Certificate: connection.certificate_sha256
            ? "One is trusted"
            : connection.ca_certificate && "Those of its own authority are trusted",
          Secrets: connection.secrets_unreadable
            ? "Unreadable: they were encrypted with another secret key."
            : connection.secrets.join(", ").replaceAll("_", " "),
          Timeout: connection.timeout,
          "Most connections": connection.max_connections,
          "Lent to": connection.users.join(", ") || "admins only",
        }),
      ),
      connection.public_key && publicKeyCard(connection),
      uses,
    ],
    10000,
  );
}

export const routes = {
  "/connections": index,
  "/connections/new": () => connectionForm(),
  "/connections/new-mailbox": mailboxForm,
  "/connections/:id": show,
  "/connections/:id/details": detailsPage,
  "/connections/:id/logins": loginsPage,
  "/connections/:id/edit": async ({ id }) => connectionForm(await get(`/connections/${id}`)),
};
