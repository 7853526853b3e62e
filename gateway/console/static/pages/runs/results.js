// What a run's `result` holds.

import { h } from "../../dom.js";
import { badge, card, cause, code, empty, facts, note, table } from "../../widgets.js";
import { checkName, count, moment, size } from "../../words.js";
import { rejectTable } from "./rejects.js";

const REMARKS = {
  settling: "Not taken yet: waiting to see that they have stopped changing",
  unchanged: "Not taken again: the same bytes as before",
  grew: "Grew after they were taken",
  would_only_remove: "Taken before: they would be removed from the source, and not sent again",
  would_match_with_ignore_case: "Not taken: they would match if the source ignored case",
  left_out: "Not taken: keys that start like this have a part that is empty or only dots",
};

const rowsCard = (result) =>
  card(
    "Rows",
    facts({
      Read: result.rows_read.toLocaleString(),
      Loaded: result.rows_loaded?.toLocaleString(),
      Rejected: result.rows_rejected.toLocaleString(),
      "Other lines": result.rows_skipped?.toLocaleString(),
      "Lines loaded before": result.lines_loaded_before?.toLocaleString(),
      "Ignored columns": result.ignored_columns?.join(", "),
    }),
  );

const skippedLinesCard = ({ skipped_lines: lines, rows_skipped: total }) =>
  card("Lines that are no rows", [
    total > lines.length && note(`These are the first ${lines.length} of ${total.toLocaleString()}.`),
    rejectTable(lines),
  ]);

const exportCard = ({ rows_exported, since, until }) =>
  card(
    "Export",
    facts({
      Rows: rows_exported?.toLocaleString(),
      Since: since && moment(since),
      Until: until && moment(until),
    }),
  );

const counterCard = ({ counter, value, previous, reason }) =>
  card("Counter", facts({ [counter]: value, Before: previous ?? "not set", Rule: reason }));

const destination = (each) => h("div", {}, `${each.target}: `, each.error ?? code(each.path));

const destinations = ({ deliveries, unrouted }) =>
  unrouted
    ? [badge("held", "Would be held"), note("No target's match takes it.")]
    : deliveries.map(destination);

const checksNote = ({ checks = [] }) =>
  checks.length > 0 &&
  note(
    `Each would first have to pass these, which a preview does not run: ${checks.map(checkName).join(", ")}.`,
  );

const jobPreviewCard = (result) =>
  card(`Would take ${count(result.count, "file")} of ${result.matching.toLocaleString()}`, [
    table(
      result.files,
      { File: (file) => file.path, "#Size": (file) => size(file.size ?? 0), "Would go to": destinations },
      empty("Nothing to take", "No new file matches the job's path."),
    ),
    checksNote(result),
  ]);

export const resultCards = (result) => [
  result.failed &&
    card("Files that failed", table(result.failed, { File: (each) => each.file, Cause: cause })),
  Object.entries(REMARKS).map(
    ([key, title]) => result[key] && card(title, table(result[key], { File: (path) => path })),
  ),
  result.rows_read !== undefined && rowsCard(result),
  result.skipped_lines && skippedLinesCard(result),
  (result.rows_exported !== undefined || result.until) && exportCard(result),
  result.counter && counterCard(result),
  result.matching !== undefined && jobPreviewCard(result),
];
