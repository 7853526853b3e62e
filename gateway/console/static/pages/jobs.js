import { get, items } from "../api.js";
import { h } from "../dom.js";
import { jobForm } from "../forms/job.js";
import { live } from "../live.js";
import {
  badge,
  card,
  choice,
  code,
  deleteButton,
  empty,
  filters,
  heading,
  link,
  linkButton,
  note,
  pages,
  quiet,
  searchBox,
  table,
} from "../widgets.js";
import { count, sourceInWords, when } from "../words.js";
import { fileTable } from "./files.js";
import { actionButtons, withStates } from "./jobs/actions.js";
import { flowCard } from "./jobs/flow.js";
import { nextRun, scheduleCard } from "./jobs/timing.js";
import { troubleTable } from "./overview/attention.js";
import { shareButton } from "./owners/hand-over.js";
import { runTable } from "./runs.js";

const jobTable = (jobs, refresh, whenEmpty) =>
  table(
    jobs,
    {
      Job: ({ id, name, source }) => [
        link(`/jobs/${id}`, name),
        note(sourceInWords(source)),
        source.sql && h("div", { class: "note excerpt" }, code(source.sql)),
      ],
      State: ({ now }) => [
        badge(now.state),
        now.waiting_files > 0 && note(`${count(now.waiting_files, "file")} waiting`),
      ],
      "Last run": ({ now }) =>
        now.last_run ? link(`/runs/${now.last_run.id}`, when(now.last_run.at)) : quiet("never"),
      "Next run": nextRun,
      Owner: (job) => job.owner,
      Actions: (job) => actionButtons(job, refresh, { inRow: true }),
    },
    whenEmpty,
  );

async function index(_, query) {
  const { search, connection } = query;
  const whenEmpty =
    search || connection
      ? empty("No such job", "No job passes these filters.", linkButton("/jobs", "Show all jobs"))
      : empty(
          "No jobs yet",
          "A job picks files up, and delivers or imports them.",
          linkButton("/jobs/new", "Make a job", "primary"),
        );
  const [connections, list] = await Promise.all([
    items("/connections"),
    pages("/jobs", { search, connection }, (jobs, refresh) => jobTable(jobs, refresh, whenEmpty), withStates),
  ]);
  const names = Object.fromEntries(connections.map(({ name }) => [name, name]));
  return [
    heading("Jobs", { actions: linkButton("/jobs/new", "New job", "primary") }),
    filters(searchBox("Part of a job's name", query), choice("connection", "Any connection", names, query)),
    card(null, list),
  ];
}

async function load(id) {
  const [[job], upcoming, runs, files] = await Promise.all([
    get(`/jobs/${id}`).then((found) => withStates([found])),
    get(`/jobs/${id}/upcoming`, { count: 3 }).then((reply) => reply.items),
    items("/runs", { job_id: id, limit: 8 }),
    items("/files", { job_id: id, limit: 5 }),
  ]);
  const named = async (path, name) => name && (await items(path, { name, owner: job.owner }))[0];
  const [definition, counter, teams] = await Promise.all([
    named("/imports", job.import),
    named("/counters", job.counter),
    items("/teams"),
  ]);
  return { job, upcoming, runs, files, teams, definition, counter };
}

function draw({ job, upcoming, runs, files, teams, ...ends }, refresh) {
  const { state, attention } = job.now;
  const actions = [
    actionButtons(job, refresh),
    job.source.type === "upload" && linkButton(`/jobs/${job.id}/tokens`, "Upload tokens"),
    shareButton(job, teams),
    linkButton(`/jobs/${job.id}/edit`, "Edit"),
    deleteButton("jobs", job),
  ];
  const below = job.active && job.now.not_due?.message;
  return [
    heading(job.name, { above: link("/jobs", "Jobs"), beside: badge(state), below, actions }),
    attention.length > 0 && card("Needs attention", troubleTable(attention, { withJob: false })),
    flowCard(job, ends),
    scheduleCard(job, upcoming),
    job.source.type !== "query" &&
      card(
        "Latest files",
        fileTable(files, { withJob: false }),
        link(`/files?job_id=${job.id}`, "All files"),
      ),
    card("Latest runs", runTable(runs, { withJob: false }), link(`/runs?job_id=${job.id}`, "All runs")),
  ];
}

export const routes = {
  "/jobs": index,
  "/jobs/new": () => jobForm(),
  "/jobs/:id": ({ id }) => live(() => load(id), draw, 2000),
  "/jobs/:id/edit": async ({ id }) => jobForm(await get(`/jobs/${id}`)),
};
