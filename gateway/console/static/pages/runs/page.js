// One run.

import { get, items, onlyReads, post } from "../../api.js";
import { h } from "../../dom.js";
import { live } from "../../live.js";
import { progress, runBadges, waitedBehind, waitInWords } from "../../widgets/work.js";
import {
  alert,
  ask,
  badge,
  button,
  card,
  cause,
  empty,
  facts,
  go,
  heading,
  link,
  quiet,
  table,
} from "../../widgets.js";
import { count, size, stepName, took, when } from "../../words.js";
import { fileTable } from "../files.js";
import { previewLink } from "../import-preview.js";
import { rejectsCard } from "./rejects.js";
import { resultCards } from "./results.js";
import { runTable } from "./table.js";

const FILES_SHOWN = 10;

function actionButtons(run, refresh) {
  const retry = (force) => async () => {
    if (run.warning && !(await ask(`Retry run ${run.id}?`, run.warning, "Retry"))) return;
    const next = await post(`/runs/${run.id}/retry`, { force });
    return next.id === run.id ? refresh() : go(`/runs/${next.id}`);
  };
  const buttons = {
    retry: button("Retry now", retry(false), "primary"),
    force: button("Force now", retry(true)),
    cancel: button("Cancel run", () => post(`/runs/${run.id}/cancel`).then(refresh), "danger"),
  };
  return run.actions.map((name) => buttons[name]);
}

const summaryCard = (run) =>
  card(null, [
    run.progress && progress(run.progress),
    facts({
      Moved: !["check", "query"].includes(run.kind) && `${count(run.files, "file")}, ${size(run.bytes)}`,
      Trigger: run.parent_id ? link(`/runs/${run.parent_id}`, run.trigger) : run.trigger,
      Due: !run.started_at && when(run.due_at),
      Started: run.started_at && when(run.started_at),
      Ended: run.finished_at && when(run.finished_at),
      Took: took(run),
    }),
  ]);

/** An attempt with no error that did not end its run was a look at files that had yet to settle. */
const outcomeOf = (attempt, run) =>
  !attempt.finished_at ? "running" : attempt.finished_at === run.finished_at ? "succeeded" : "looked";

const attemptsCard = (run) =>
  card(
    "Attempts",
    table(
      run.attempts,
      {
        Began: (attempt) => when(attempt.started_at),
        Outcome: (attempt) =>
          attempt.error ? cause({ ...attempt.error, advice: null }) : badge(outcomeOf(attempt, run)),
        Worker: (attempt) => quiet(attempt.worker),
        "#Took": took,
      },
      empty("No attempt has begun"),
    ),
  );

const filesCard = (run, page) =>
  card(
    "Files",
    fileTable(page.items, { withJob: false }),
    link(
      `/files?handled_by=${run.id}`,
      page.next ? `These are the newest ${FILES_SHOWN}. See all` : "Open in Files",
    ),
  );

const heldAlert = ({ id, result }) =>
  alert(
    "warn",
    `It held ${count(result.held, "file")}.`,
    link(`/files?handled_by=${id}&status=held`, "See what is still held"),
  );

const draw = ({ run, followers, files, rejects }, refresh) => [
  heading(stepName(run), {
    above: [run.job_id ? link(`/jobs/${run.job_id}`, run.job) : link("/runs", "Runs"), ` / run ${run.id}`],
    beside: runBadges(run),
    actions: actionButtons(run, refresh),
  }),
  run.error && run.status !== "running" && alert(run.status === "failed" ? "bad" : "warn", cause(run.error)),
  run.waiting && alert("", waitInWords(run.waiting)),
  run.result.waits_behind && alert("warn", h("p", {}, waitedBehind(run.result.waits_behind))),
  run.result.held > 0 && heldAlert(run),
  summaryCard(run),
  files.items.length > 0 && filesCard(run, files),
  run.result.import_id ? previewLink(run) : resultCards(run.result),
  rejects?.items.length > 0 && rejectsCard(run, rejects),
  attemptsCard(run),
  followers.length > 0 && card("What followed", runTable(followers, { withJob: false })),
];

async function load(id) {
  const run = await get(`/runs/${id}`);
  const [followers, files, rejects] = await Promise.all([
    items("/runs", { parent_id: id, limit: 50 }),
    get("/files", { [run.kind === "pickup" ? "run_id" : "handled_by"]: id, limit: FILES_SHOWN }),
    run.kind === "import" && !onlyReads() ? get(`/runs/${id}/rejects`, { limit: 10 }) : null,
  ]);
  return { run, followers, files, rejects };
}

export const runPage = ({ id }) => live(() => load(id), draw, 1000);
