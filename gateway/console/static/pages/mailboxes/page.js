// The page of a connection that is a mailbox.

import { get, isAdmin } from "../../api.js";
import { live } from "../../live.js";
import { card, deleteButton, facts, heading, link, linkButton, usesCard } from "../../widgets.js";
import { capital, count, size } from "../../words.js";
import { connectionPauseButton, pauseAlert, withPause } from "../pausing.js";
import { LOGINS, serverAlert } from "./details.js";
import { entriesCard } from "./entries.js";
import { loginsCard } from "./logins.js";

export async function mailboxPage(id) {
  const path = `/connections/${id}`;
  const cards = await Promise.all([
    entriesCard(id),
    loginsCard(id),
    usesCard(path, "No job names this mailbox."),
  ]);
  const draw = ([connection, mailbox]) => [
    heading(connection.name, {
      above: link("/connections", "Connections"),
      actions: [
        linkButton(`${path}/details`, "Details for the partner", "primary"),
        connectionPauseButton(connection),
        isAdmin() && [linkButton(`${path}/edit`, "Edit"), deleteButton("connections", connection)],
      ],
    }),
    serverAlert(mailbox),
    pauseAlert(connection),
    card(
      null,
      facts({
        "User name": mailbox.username,
        "Logs in with": capital(LOGINS[mailbox.login]),
        From: mailbox.allow_from.join(", ") || "Anywhere",
        Connected: mailbox.connected ? count(mailbox.connected, "session") : "Nobody",
        Quota: `${size(mailbox.used_bytes)} of ${size(mailbox.quota_bytes)} used`,
        Secrets: connection.secrets_unreadable && "Unreadable: they were encrypted with another secret key.",
        "Lent to": connection.users.join(", ") || "admins only",
      }),
    ),
    cards,
  ];
  return live(() => Promise.all([withPause(id), get(`${path}/mailbox`)]), draw);
}
