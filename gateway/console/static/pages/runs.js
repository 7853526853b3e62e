import { chips, jobInWords, runInWords } from "../widgets/chips.js";
import { csvLink, days } from "../widgets/periods.js";
import { card, choice, empty, filters, heading, pages } from "../widgets.js";
import { runPage } from "./runs/page.js";
import { rejectsPage } from "./runs/rejects.js";
import { runTable } from "./runs/table.js";

export { runTable };

const KINDS = {
  pickup: "Pickup",
  unpack: "Unpack",
  checks: "Checks of files",
  delivery: "Delivery",
  import: "Import",
  query: "Query",
  check: "Test or preview",
};
const STATUSES = ["queued", "running", "retrying", "succeeded", "failed", "cancelled"];
const FILTERS = {
  job_id: jobInWords,
  parent_id: async (id) => `Caused by ${await runInWords(id)}`,
  target: (name) => `Target ${name}`,
};

async function index(_, query) {
  const isFiltered = Object.keys(query).some((name) => name !== "page");
  const draw = (runs) =>
    runs.length || !isFiltered ? runTable(runs) : empty("No such run", "No run passes the filters above.");
  const [chosen, list] = await Promise.all([chips(FILTERS, query), pages("/runs", query, draw)]);
  const controls = filters(
    chosen,
    choice("kind", "Any step", KINDS, query),
    choice("status", "Any status", STATUSES, query),
    days(query),
  );
  return [heading("Runs", { actions: csvLink("/runs", query) }), controls, card(null, list)];
}

export const routes = { "/runs": index, "/runs/:id": runPage, "/runs/:id/rejects": rejectsPage };
