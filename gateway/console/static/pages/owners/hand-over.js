// Giving what a user or a team owns to another. Nothing moves before its dry run has been agreed to.

import { get, items, post } from "../../api.js";
import { h } from "../../dom.js";
import { form } from "../../forms/form.js";
import { field } from "../../forms/layout.js";
import { isTeam, ownerOptions, owners, takers, teamAsOwner, userAsOwner } from "../../owners.js";
import { ask, card, empty, go, heading, link, linkButton, quiet, toast } from "../../widgets.js";
import { capital } from "../../words.js";

const EXTENTS = new Map([
  ["all", "Everything"],
  ["chosen", "Chosen jobs, and what is tied to them"],
]);

const planInWords = ({ to, items: moving, lent, warnings }) => [
  h("p", {}, moving.length > 0 ? "These move:" : "Only the history of deleted jobs, if any, moves."),
  h(
    "ul",
    { class: "uses" },
    moving.map(({ kind, name }) => h("li", {}, quiet(capital(kind)), " ", name)),
  ),
  lent.length > 0 && h("p", {}, `These connections will be lent to ${to}: ${lent.join(", ")}.`),
  warnings.map((warning) => h("p", {}, h("strong", {}, warning))),
];

function handOverForm(giver, { fields, jobsOf, back }) {
  const path = `${giver.path}/hand-over`;
  return form({
    label: "See what would move",
    describe: (typed) => ({ title: `From ${giver.name}`, fields: fields(typed) }),
    cancel: linkButton(back, "Cancel"),
    async submit(typed) {
      const choice = { to: typed.to, jobs: jobsOf(typed) };
      const plan = await post(path, { ...choice, dry_run: true });
      if (!(await ask(`Hand over to ${plan.to}?`, planInWords(plan), "Hand over"))) return;
      await post(path, choice);
      toast(`Handed over to ${plan.to}.`);
      go(back);
    },
  });
}

const takerField = (label, all) =>
  field("to", label, {
    options: ownerOptions(all),
    isRequired: true,
    check: ({ to }) => !to && "Choose one.",
  });

async function handOverPage(giver) {
  const [all, jobs] = await Promise.all([owners(), items("/jobs", { owner: giver.name })]);
  const jobsField = field("jobs", "Jobs", {
    type: "several",
    options: jobs.map((job) => job.name).sort(),
    default: [],
    none: "There are none.",
    wide: true,
    check: (typed) => !typed.jobs?.length && "Tick at least one.",
  });
  const fields = ({ value }) => [
    takerField("To", takers(all, giver)),
    field("extent", "What", { options: EXTENTS, default: "all" }),
    value("extent") === "chosen" && jobsField,
  ];
  return [
    heading("Hand over", { above: link(giver.path, giver.name) }),
    handOverForm(giver, { fields, jobsOf: (typed) => typed.jobs, back: giver.path }),
  ];
}

/** The job's owner, and the teams that it could go to. A team's job is shared already. */
async function sharing(job) {
  const all = await owners();
  const giver = all.find((each) => each.name === job.owner);
  return { giver, teams: !giver || isTeam(giver) ? [] : takers(all, giver).filter(isTeam) };
}

export const shareButton = (job, teams) =>
  teams.length > 0 &&
  !teams.some((team) => team.name === job.owner) &&
  linkButton(`/jobs/${job.id}/share`, "Share with a team");

async function sharePage({ id }) {
  const job = await get(`/jobs/${id}`);
  const { giver, teams } = await sharing(job);
  const back = `/jobs/${id}`;
  return [
    heading("Share with a team", {
      above: link(back, job.name),
      below: "The team becomes the owner of this job and what is tied to it. Only an admin can undo that.",
    }),
    teams.length > 0
      ? handOverForm(giver, { fields: () => [takerField("Team", teams)], jobsOf: () => [job.name], back })
      : card(null, empty("No team to share it with", "It is a team's already, or you are in none.")),
  ];
}

export const routes = {
  "/users/:id/hand-over": async ({ id }) => handOverPage(userAsOwner(await get(`/users/${id}`))),
  "/teams/:id/hand-over": async ({ id }) => handOverPage(teamAsOwner(await get(`/teams/${id}`))),
  "/jobs/:id/share": sharePage,
};
