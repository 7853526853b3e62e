import { h } from "../../dom.js";
import { progress, runBadges, waitedBehind, waitInWords } from "../../widgets/work.js";
import { empty, link, note, quiet, table } from "../../widgets.js";
import { size, stepName, took, when } from "../../words.js";

const standing = (run) => [
  h("div", { class: "badges" }, runBadges(run)),
  run.progress && progress(run.progress),
  run.error && note(run.error.message),
  run.result.waits_behind && note(waitedBehind(run.result.waits_behind)),
  run.waiting && note(waitInWords(run.waiting)),
];

const moved = ({ id, files, bytes }) =>
  files ? link(`/files?handled_by=${id}`, `${files.toLocaleString()} · ${size(bytes)}`) : quiet("—");

export const runTable = (runs, { withJob = true } = {}) =>
  table(
    runs,
    {
      Run: (run) => link(`/runs/${run.id}`, stepName(run)),
      ...(withJob && { Job: (run) => (run.job_id ? link(`/jobs/${run.job_id}`, run.job) : quiet("—")) }),
      Status: standing,
      "#Files": moved,
      Started: (run) => when(run.started_at),
      "#Took": took,
    },
    empty("No runs", "Runs show here when a job is due or triggered."),
  );
