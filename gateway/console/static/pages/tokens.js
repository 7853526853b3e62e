// A user's or a team's tokens, and the page for those of one job.

import { address, call, get, items, onlyReads, session } from "../api.js";
import { h } from "../dom.js";
import { tokenForm } from "../forms/user.js";
import { refreshAll } from "../live.js";
import { isTeam, ownerNamed } from "../owners.js";
import { mayOpen } from "../sections.js";
import {
  alert,
  ask,
  card,
  copyable,
  empty,
  heading,
  link,
  note,
  pages,
  readersButton,
  table,
} from "../widgets.js";
import { when } from "../words.js";

/** An auditor sees everyone's tokens, and looks after only their own. */
const mayChange = (owner) => !onlyReads() || owner.id === session.user.id;

/** All of the owner's, or those for `job`. */
export async function tokenList(owner, job) {
  const path = `${owner.path}/tokens`;
  const revoke = (token, refresh) => async () => {
    if (!(await ask(`Revoke ${token.name}?`, "Whatever uses it stops working at once.", "Revoke", "danger")))
      return;
    await call("DELETE", `${path}/${token.id}`);
    await refresh();
  };
  const whoNeedsOne = job
    ? "Make one for each partner who sends files to this job."
    : isTeam(owner)
      ? "Site agents and partners who upload each need one. It outlasts whoever made it."
      : "Scripts, the command line and site agents each need one.";
  const draw = (rows, refresh) =>
    table(
      rows,
      {
        Token: (token) => token.name,
        Scope: (token) => [token.scope, token.job && note("to ", link(`/jobs/${token.job_id}`, token.job))],
        Made: (token) => [when(token.created_at), token.made_by && note(`by ${token.made_by}`)],
        Expires: (token) => [token.expired && h("strong", {}, "Expired "), when(token.expires_at, "never")],
        Actions: (token) => mayChange(owner) && readersButton("Revoke", revoke(token, refresh), "danger"),
      },
      empty("No tokens", whoNeedsOne),
    );
  return card("Tokens", await pages(path, { job_id: job?.id }, draw));
}

/** curl adds the file's name to an address that ends in a slash. */
function curlLine({ token, job_id }) {
  const url = new URL(address(`/jobs/${job_id}/files/`), document.baseURI);
  return `curl --fail-with-body -H "Authorization: Bearer ${token}" -T FILE "${url}"`;
}

async function showNewToken(made) {
  await refreshAll();
  await ask("Copy the token now", [
    copyable(made.token, "Copy the token"),
    made.job_id && [
      h("p", {}, "With this command, the partner uploads FILE:"),
      copyable(curlLine(made), "Copy the command"),
    ],
    h("p", {}, "It is not shown again."),
  ]);
}

/** For any of the owner's jobs, or only for `job`. */
export async function newTokenForm(owner, job) {
  if (!mayChange(owner)) return null;
  const owned = !job && mayOpen("/jobs") ? await items("/jobs", { owner: owner.name }) : [];
  const jobs = owned.filter((each) => each.source.type === "upload");
  return tokenForm(owner, { job, jobs, done: showNewToken });
}

async function ofJob({ id }) {
  const job = await get(`/jobs/${id}`);
  const owner = await ownerNamed(job.owner);
  return [
    heading("Upload tokens", {
      above: link(`/jobs/${id}`, job.name),
      below: "Each lets a partner add files to this job, and do nothing else.",
    }),
    await tokenList(owner, job),
    owner.active
      ? !onlyReads() && (await newTokenForm(owner, job))
      : alert("warn", `${owner.name} is disabled. Hand the job over before you make a token.`),
  ];
}

export const routes = { "/jobs/:id/tokens": ofJob };
