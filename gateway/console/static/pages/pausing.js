// Pausing and resuming one connection, or one target.

import { call, get, isAdmin } from "../api.js";
import { h } from "../dom.js";
import { refreshAll } from "../live.js";
import { alert, ask, button, dialog, link, note, quiet, toast } from "../widgets.js";
import { count, moment } from "../words.js";

export const pauseInWords = ({ paused_until }) =>
  paused_until ? `Paused until ${moment(paused_until)}` : "Paused";

function touchedJobs({ jobs, more_jobs }) {
  if (!jobs.length && !more_jobs) return h("p", {}, "No job uses it.");
  const entry = ({ id, name, uses }) => h("li", {}, link(`/jobs/${id}`, name), " ", quiet(uses.join("; ")));
  const rest = more_jobs > 0 && h("li", {}, quiet(count(more_jobs, "other job")));
  return h("ul", { class: "uses" }, jobs.map(entry), rest);
}

const put = (path, body) => call("PUT", path, { body }).then(refreshAll);

function askToPause(title, explanation, save) {
  return dialog(title, (close) => {
    async function onSubmit(event) {
      event.preventDefault();
      const until = event.target.elements.until;
      try {
        await save({ paused: true, paused_until: until.value ? new Date(until.value).toISOString() : null });
        close();
        toast("Paused.");
      } catch (problem) {
        until.setCustomValidity(problem.errors?.paused_until?.[0] ?? problem.message);
        until.reportValidity();
        until.setCustomValidity("");
      }
    }
    return h(
      "form",
      { class: "stack", onSubmit },
      h("h2", {}, title),
      h("div", {}, explanation),
      h("label", {}, "Until ", h("input", { type: "datetime-local", name: "until" })),
      note("In your own time zone. Leave it blank to pause until someone resumes it."),
      h("div", { class: "actions" }, button("Cancel", close), h("button", { class: "primary" }, "Pause")),
    );
  });
}

export function connectionPauseButton({ id, name, paused }) {
  const path = `/connections/${id}/pause`;
  const explain = async (text) => [h("p", {}, text), touchedJobs(await get(path))];
  const pause = async () =>
    askToPause(`Pause ${name}`, await explain("Runs that need it will wait, and spend no attempt."), (body) =>
      put(path, body),
    );
  const resume = async () =>
    (await ask(`Resume ${name}`, await explain("What has waited for it goes on."), "Resume")) &&
    put(path, { paused: false });
  return isAdmin() && (paused ? button("Resume", resume) : button("Pause", pause));
}

/** The connection, with the jobs that its pause touches while it has one. */
export async function withPause(id) {
  const connection = await get(`/connections/${id}`);
  return { ...connection, touched: connection.paused && (await get(`/connections/${id}/pause`)) };
}

export const pauseAlert = (connection) =>
  connection.touched &&
  alert(
    "warn",
    h("p", {}, h("strong", {}, `${pauseInWords(connection)}.`), " Runs that need it wait."),
    touchedJobs(connection.touched),
  );

export function targetPauseButton(job, { name: target, paused }) {
  const save = (body) => put(`/jobs/${job.id}/target-pause`, { ...body, target });
  const explanation = "Its files will wait, and spend no attempt. The rest of the job goes on.";
  return paused
    ? button("Resume target", () => save({ paused: false }))
    : button("Pause target", () => askToPause(`Pause ${target}`, explanation, save));
}
