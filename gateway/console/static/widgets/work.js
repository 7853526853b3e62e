// How work stands: why it waits, how far it has got, and what it rejected or held.

import { h } from "../dom.js";
import { clock, count, size, span } from "../words.js";
import { badge } from "./status.js";
import { link, note } from "./text.js";

export const waitInWords = ({ message, until }) =>
  until ? `${message} Next try: ${clock(until)}.` : message;

/** A load that fails stops reading, so it may not have counted them all. */
export const rejectsInWords = (rows, status) =>
  `${["failed", "skipped"].includes(status) ? "At least " : ""}${count(rows, "row")} rejected`;
export const rejectsBadge = (rows, status) => rows > 0 && badge("rejected", rejectsInWords(rows, status));

/** A run's status, and what keeps "succeeded" from being the whole story. */
export const runBadges = ({ status, result }) => [
  badge(status),
  rejectsBadge(result.rows_rejected, status),
  result.held > 0 && badge("held", `Held ${count(result.held, "file")}`),
  result.waits_behind && badge("waiting", "Left files waiting"),
];

export const waitedBehind = ({ file_id, name }) => [
  "The target keeps its files in order, and ",
  link(`/files/${file_id}`, name),
  " had not passed its checks.",
];

export function progress({ file, bytes, total_bytes: total, bytes_per_second: rate }) {
  const figures = [
    total ? `${size(bytes)} of ${size(total)}` : size(bytes),
    rate > 0 && `${size(rate)}/s`,
    rate > 0 && total - bytes > rate && `about ${span((total - bytes) / rate)} left`,
  ];
  return h(
    "div",
    { class: "progress" },
    // A bar can't go back to having no value, so one that has a value is another element.
    h("progress", {
      key: Boolean(total),
      "aria-label": "Progress",
      ...(total && { max: total, value: bytes }),
    }),
    file && h("div", {}, file),
    note(figures.filter(Boolean).join(" · ")),
  );
}
