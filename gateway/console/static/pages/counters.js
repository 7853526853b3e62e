import { get, items } from "../api.js";
import { lineChart } from "../charts.js";
import { h } from "../dom.js";
import { counterForm } from "../forms/counter.js";
import { live } from "../live.js";
import { card, deleteButton, empty, heading, link, linkButton, pages, quiet, table } from "../widgets.js";
import { moment, when } from "../words.js";

const UNSET = "A job with a query sets it.";

async function index() {
  const draw = (counters) =>
    table(
      counters,
      {
        Counter: (each) => link(`/counters/${each.id}`, each.name),
        "#Value": (each) => each.value ?? quiet("not set"),
        Updated: (each) => when(each.updated_at),
        Owner: (each) => each.owner,
      },
      empty("No counters yet", `A counter is a number with a history. ${UNSET}`),
    );
  return [
    heading("Counters", { actions: linkButton("/counters/new", "New counter", "primary") }),
    card(null, await pages("/counters", {}, draw)),
  ];
}

function draw([counter, history]) {
  const points = history.map((entry) => [Date.parse(entry.at), Number(entry.value)]).reverse();
  const actions = [linkButton(`/counters/${counter.id}/edit`, "Edit"), deleteButton("counters", counter)];
  return [
    heading(counter.name, {
      above: link("/counters", "Counters"),
      below: `Owned by ${counter.owner}`,
      actions,
    }),
    history.length === 0
      ? card(null, empty("Not set yet", UNSET, linkButton("/jobs/new", "Make a job", "primary")))
      : [
          card(null, [
            h(
              "div",
              { class: "figure" },
              h("strong", {}, counter.value),
              h("span", {}, "set ", when(counter.updated_at)),
            ),
            lineChart(`History of ${counter.name}`, [points], {
              first: when(history.at(-1).at),
              last: when(history[0].at),
            }),
          ]),
          card(
            "Latest values",
            table(history.slice(0, 10), {
              When: (entry) => moment(entry.at),
              "#Value": (entry) => entry.value,
              Run: (entry) => link(`/runs/${entry.run_id}`, `run ${entry.run_id}`),
            }),
          ),
        ],
  ];
}

export const routes = {
  "/counters": index,
  "/counters/new": () => counterForm(),
  "/counters/:id": ({ id }) =>
    live(() => Promise.all([get(`/counters/${id}`), items(`/counters/${id}/history`, { limit: 500 })]), draw),
  "/counters/:id/edit": async ({ id }) => counterForm(await get(`/counters/${id}`)),
};
