import { h } from "../dom.js";
import { capital } from "../words.js";
import { code } from "./text.js";

const TONES = {
  good: [
    "ok",
    "succeeded",
    "delivered",
    "passed",
    "unpacked",
    "loaded",
    "confirmed",
    "found",
    "collected",
    "connected",
    "released",
    "answer_accepted",
  ],
  bad: ["failed", "late", "down", "refused", "broke_off", "answer_rejected", "answer_overdue"],
  warn: [
    "retrying",
    "waiting",
    "inferred",
    "unconfirmed",
    "rejected",
    "unsent",
    "partly_skipped",
    "removed",
    "held",
  ],
  busy: ["running", "queued", "offered", "uploading", "answer_awaited"],
};

const TEXTS = {
  ok: "Healthy",
  rejected: "Rows\u00a0rejected",
  unsent: "Notices\u00a0unsent",
  broke_off: "Broke\u00a0off",
  removed: "Removed\u00a0unread",
  rechecked: "Checked\u00a0again",
  answer_rejected: "Rejected",
  answer_overdue: "Answer\u00a0overdue",
  partly_paused: "Partly\u00a0paused",
  partly_skipped: "Partly\u00a0skipped",
};

export function badge(status, text = TEXTS[status] ?? capital(status)) {
  const tone = Object.keys(TONES).find((each) => TONES[each].includes(status));
  return h("span", { class: `badge ${tone ?? ""}` }, text);
}

/** An error or a hold as the API gives it: what happened, and what to do about it. */
export const cause = (error) =>
  error &&
  h(
    "span",
    { class: "cause" },
    error.message,
    " ",
    code(error.code),
    error.advice && h("span", { class: "advice" }, error.advice),
  );

/** `tone` is good, warn, bad or nothing. */
export const alert = (tone, ...content) => h("div", { class: `alert ${tone}` }, ...content);
